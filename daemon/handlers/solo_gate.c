#include "daemon/handlers/solo_gate.h"

#define LONGEST_TURN (30 * SECOND)
#define LONGEST_NAP (50 * MILLISECOND)

/* Each nap is a little longer. Returns false if the attempt is cut off. */
static bool nap(struct runner *runner, int64_t *nap_ns)
{
    *nap_ns = MIN(*nap_ns + MILLISECOND, LONGEST_NAP);
    runner_poll(runner, NULL, 0, clock_now_ns() + *nap_ns);
    return !runner_is_cut_off(runner);
}

static bool is_over(int64_t turn)
{
    return turn == 0 || clock_now_ns() >= turn;
}

/* Each side announces itself before it looks for the other, so they cannot both miss. */
bool solo_gate_share(struct solo_gate *gate, struct runner *runner)
{
    int64_t nap_ns = 0;
    do {
        gate->sharing++;
        if (is_over(gate->turn_ends_ns))
            return true;
        gate->sharing--;
    } while (nap(runner, &nap_ns));
    return false;
}

void solo_gate_unshare(struct solo_gate *gate)
{
    gate->sharing--;
}

/* Returns the new turn, or 0 if `previous` is not the current one. */
static int64_t follow(struct solo_gate *gate, int64_t previous)
{
    int64_t turn = clock_now_ns() + LONGEST_TURN;
    return atomic_compare_exchange_strong(&gate->turn_ends_ns, &previous, turn) ? turn : 0;
}

static int64_t claim(struct solo_gate *gate, struct runner *runner)
{
    int64_t nap_ns = 0;
    do {
        int64_t current = gate->turn_ends_ns;
        int64_t turn = is_over(current) ? follow(gate, current) : 0;
        if (turn)
            return turn;
    } while (nap(runner, &nap_ns));
    return 0;
}

static bool await_solitude(struct solo_gate *gate, struct runner *runner, int64_t turn,
                           int64_t quiet_ns)
{
    int64_t nap_ns = 0;
    while (gate->sharing > 0 && !is_over(turn))
        if (!nap(runner, &nap_ns))
            return false;
    for (int64_t until_ns = clock_now_ns() + quiet_ns; clock_now_ns() < until_ns;)
        if (!nap(runner, &nap_ns))
            return false;
    return true;
}

int64_t solo_gate_take_turn(struct solo_gate *gate, struct runner *runner, int64_t quiet_ns)
{
    int64_t turn = claim(gate, runner);
    if (!turn)
        return 0;
    /* The wait does not come out of the task's time alone. */
    if (await_solitude(gate, runner, turn, quiet_ns))
        return follow(gate, turn) ?: turn;
    solo_gate_end_turn(gate, turn);
    return 0;
}

void solo_gate_end_turn(struct solo_gate *gate, int64_t turn)
{
    atomic_compare_exchange_strong(&gate->turn_ends_ns, &turn, 0);
}
