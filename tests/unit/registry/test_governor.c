/* People's requests, through a sizer without autoscale. */
#include "daemon/registry/sizer.h"
#include "tests/unit/common/testing.h"

#define COOLDOWN (30 * SECOND)

struct rig {
    struct settings wanted;
    struct sizer sizer;
    struct governor_wait wait;
    int64_t now_ns;
    unsigned changes;
};

static struct rig start(uint32_t core, uint32_t max, uint32_t max_step)
{
    struct rig rig = {
        .wanted = {.pool = {.core = core, .max = max}, .cooldown_ns = COOLDOWN},
        .wait.until_ns = NEVER,
    };
    rig.wanted.max_step = max_step;
    sizer_init(&rig.sizer, &rig.wanted, 0);
    return rig;
}

static void advance(struct rig *rig)
{
    struct sizes before = sizer_current(&rig->sizer);
    rig->wait = sizer_advance(&rig->sizer, rig->now_ns);
    struct sizes after = sizer_current(&rig->sizer);
    rig->changes += before.core != after.core || before.max != after.max;
    assert_true(rig->wait.until_ns > rig->now_ns);
}

/* Wakes only when the sizer asked to be woken, as the daemon does. */
static void run_until(struct rig *rig, int64_t time_ns)
{
    while (rig->wait.until_ns <= time_ns) {
        rig->now_ns = rig->wait.until_ns;
        advance(rig);
    }
    rig->now_ns = time_ns;
}

static void request(struct rig *rig, uint32_t core, uint32_t max, bool force)
{
    rig->wanted.pool.core = core;
    rig->wanted.pool.max = max;
    sizer_request(&rig->sizer, &rig->wanted, force, rig->now_ns);
    advance(rig);
}

static void ask_at(struct rig *rig, int64_t time_ns, uint32_t core, uint32_t max)
{
    run_until(rig, time_ns);
    request(rig, core, max, false);
}

#define assert_sizes(rig, expected_core, expected_max)                                             \
    do {                                                                                           \
        assert_int_equal(sizer_current(&(rig).sizer).core, expected_core);                         \
        assert_int_equal(sizer_current(&(rig).sizer).max, expected_max);                           \
    } while (0)

static void changes_in_one_direction_apply_at_once(UNUSED void **state)
{
    struct rig rig = start(2, 4, 0);
    ask_at(&rig, 0, 8, 16);
    assert_sizes(rig, 8, 16);
    ask_at(&rig, 1, 20, 20);
    assert_sizes(rig, 20, 20);
    assert_int_equal(rig.wait.until_ns, NEVER);
}

static void max_step_spreads_a_change_over_cooldowns(UNUSED void **state)
{
    struct rig rig = start(2, 4, 3);
    ask_at(&rig, 0, 9, 9);
    assert_sizes(rig, 5, 7);
    assert_false(rig.wait.reversal);
    ask_at(&rig, COOLDOWN - 1, 10, 10);
    assert_sizes(rig, 5, 7);
    run_until(&rig, COOLDOWN);
    assert_sizes(rig, 8, 10);
    run_until(&rig, 2 * COOLDOWN);
    assert_sizes(rig, 10, 10);
    assert_int_equal(rig.wait.until_ns, NEVER);
}

static void a_reversal_holds_the_pair_and_the_last_word_wins(UNUSED void **state)
{
    struct rig rig = start(2, 10, 0);
    ask_at(&rig, SECOND, 8, 10);
    ask_at(&rig, 2 * SECOND, 4, 20);
    assert_true(rig.wait.reversal);
    ask_at(&rig, 20 * SECOND, 3, 30);
    assert_int_equal(rig.wait.until_ns, SECOND + COOLDOWN);
    assert_int_equal(sizer_target(&rig.sizer).core, 3);
    run_until(&rig, SECOND + COOLDOWN - 1);
    assert_sizes(rig, 8, 10);
    run_until(&rig, SECOND + COOLDOWN);
    assert_sizes(rig, 3, 30);
}

static void each_size_has_its_own_last_move(UNUSED void **state)
{
    struct rig rig = start(2, 10, 0);
    ask_at(&rig, 0, 4, 10);
    ask_at(&rig, SECOND, 4, 6);
    assert_sizes(rig, 4, 6);
}

/* Reverses the last move at once, and returns how long that is held. */
static int64_t reverse(struct rig *rig)
{
    int64_t asked_ns = rig->now_ns;
    ask_at(rig, asked_ns, sizer_current(&rig->sizer).core == 8 ? 2 : 8, 10);
    assert_true(rig->wait.reversal);
    run_until(rig, rig->wait.until_ns);
    return rig->now_ns - asked_ns;
}

static void contested_holds_double_up_to_16_cooldowns(UNUSED void **state)
{
    static const int cooldowns[] = {1, 2, 4, 8, 16, 16};
    struct rig rig = start(2, 10, 0);
    ask_at(&rig, 0, 8, 10);
    for (size_t i = 0; i < COUNT_OF(cooldowns); i++)
        assert_int_equal(reverse(&rig), cooldowns[i] * COOLDOWN);
}

static void a_withdrawn_reversal_doubles_the_next_hold(UNUSED void **state)
{
    struct rig rig = start(2, 10, 0);
    ask_at(&rig, 0, 8, 10);
    ask_at(&rig, SECOND, 2, 10);
    ask_at(&rig, 2 * SECOND, 8, 10);
    assert_int_equal(rig.wait.until_ns, NEVER);
    ask_at(&rig, COOLDOWN, 2, 10);
    assert_sizes(rig, 2, 10);
    assert_int_equal(reverse(&rig), 2 * COOLDOWN);
}

static void a_quiet_spell_of_twice_the_hold_resets_it(UNUSED void **state)
{
    for (int short_by = 0; short_by <= 1; short_by++) {
        struct rig rig = start(2, 10, 0);
        ask_at(&rig, 0, 8, 10);
        reverse(&rig);
        ask_at(&rig, rig.now_ns + 4 * COOLDOWN - short_by, 8, 10);
        assert_int_equal(reverse(&rig), short_by ? 2 * COOLDOWN : COOLDOWN);
    }
}

static void force_skips_hold_and_steps(UNUSED void **state)
{
    struct rig rig = start(20, 40, 1);
    ask_at(&rig, 0, 30, 50);
    ask_at(&rig, SECOND, 2, 3);
    assert_sizes(rig, 21, 41);
    request(&rig, 2, 3, true);
    assert_sizes(rig, 2, 3);
    assert_int_equal(rig.wait.until_ns, NEVER);
}

static void without_a_cooldown_nothing_waits(UNUSED void **state)
{
    struct rig rig = start(2, 4, 1);
    rig.wanted.cooldown_ns = 0;
    ask_at(&rig, 0, 8, 16);
    ask_at(&rig, 0, 1, 1);
    assert_sizes(rig, 1, 1);
    assert_int_equal(rig.changes, 2);
}

static void a_thousand_alternating_requests_make_at_most_3_changes(UNUSED void **state)
{
    for (int first = 0; first <= 1; first++) {
        struct rig rig = start(4, 8, 0);
        for (int i = 0; i < 1000; i++)
            ask_at(&rig, i * MINUTE / 1000, (i + first) % 2 ? 2 : 16, (i + first) % 2 ? 4 : 32);
        run_until(&rig, HOUR);
        assert_in_range(rig.changes, 1, 3);
        assert_sizes(rig, rig.wanted.pool.core, rig.wanted.pool.max);
    }
}

/* One size, as seen from outside. */
struct track {
    uint32_t value;
    int direction;
    int64_t moved_ns;
};

static void check_move(struct track *track, uint32_t value, uint32_t target, const struct rig *rig)
{
    if (value == track->value)
        return;
    int direction = value > track->value ? 1 : -1;
    assert_in_range(value, MIN(track->value, target), MAX(track->value, target));
    if (rig->wanted.max_step)
        assert_in_range(abs((int)value - (int)track->value), 1, rig->wanted.max_step);
    if (direction == -track->direction)
        assert_true(rig->now_ns - track->moved_ns >= COOLDOWN);
    *track = (struct track){value, direction, rig->now_ns};
}

static void check_random_requests(uint32_t max_step)
{
    struct rig rig = start(4, 8, max_step);
    struct track core = {.value = 4}, max = {.value = 8};
    for (int left = 50; left > 0 || rig.wait.until_ns != NEVER;) {
        int64_t next_ns =
            left ? rig.now_ns + (lrand48() % 8 ? 1 : 30) * (lrand48() % 20) * SECOND : NEVER;
        rig.now_ns = MIN(next_ns, rig.wait.until_ns);
        if (rig.now_ns == next_ns) {
            uint32_t most = 1 + lrand48() % 20;
            request(&rig, lrand48() % (most + 1), most, false);
            left--;
        } else {
            advance(&rig);
        }
        struct sizes sizes = sizer_current(&rig.sizer);
        assert_true(sizes.core <= sizes.max);
        check_move(&core, sizes.core, rig.wanted.pool.core, &rig);
        check_move(&max, sizes.max, rig.wanted.pool.max, &rig);
        if (rig.wait.until_ns == NEVER)
            assert_sizes(rig, rig.wanted.pool.core, rig.wanted.pool.max);
        else
            assert_true(rig.wait.until_ns - rig.now_ns <= 16 * COOLDOWN);
    }
}

static void random_requests_keep_the_rules(UNUSED void **state)
{
    seed_random();
    for (int round = 0; round < 2000; round++)
        check_random_requests(round % 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_in_one_direction_apply_at_once),
        cmocka_unit_test(max_step_spreads_a_change_over_cooldowns),
        cmocka_unit_test(a_reversal_holds_the_pair_and_the_last_word_wins),
        cmocka_unit_test(each_size_has_its_own_last_move),
        cmocka_unit_test(contested_holds_double_up_to_16_cooldowns),
        cmocka_unit_test(a_withdrawn_reversal_doubles_the_next_hold),
        cmocka_unit_test(a_quiet_spell_of_twice_the_hold_resets_it),
        cmocka_unit_test(force_skips_hold_and_steps),
        cmocka_unit_test(without_a_cooldown_nothing_waits),
        cmocka_unit_test(a_thousand_alternating_requests_make_at_most_3_changes),
        cmocka_unit_test(random_requests_keep_the_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
