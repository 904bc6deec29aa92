#include "pool/rules.h"

#include "common/clock.h"

static struct pool_usage sum(struct pool_usage a, struct pool_usage b)
{
    return (struct pool_usage){a.tasks + b.tasks, a.bytes + b.bytes};
}

static struct pool_usage queued_in_memory(const struct pool_state *state)
{
    return sum(state->evictable, state->urgent);
}

static struct pool_usage reserved(const struct pool_state *state)
{
    return (struct pool_usage){state->outside.reserved, state->outside.reserved_bytes};
}

/* A task of any size fits an empty queue, or it could never wait at all. */
static bool fits(const struct pool_settings *settings, struct pool_usage used, size_t bytes)
{
    if (used.tasks >= settings->queue)
        return false;
    return used.tasks == 0 ||
           (used.bytes <= settings->queue_bytes && bytes <= settings->queue_bytes - used.bytes);
}

bool pool_has_room(const struct pool_state *state, size_t bytes)
{
    return fits(&state->settings, sum(queued_in_memory(state), reserved(state)), bytes);
}

bool pool_eviction_can_make_room(const struct pool_state *state, size_t bytes)
{
    return fits(&state->settings, sum(state->urgent, reserved(state)), bytes);
}

static bool grows(const struct pool_state *state, bool queue_overflows)
{
    if (state->threads >= state->settings.max)
        return false;
    if (state->threads < state->settings.core || state->threads == 0)
        return true;
    return !pool_has_free_thread(state) && (queue_overflows || state->settings.grow_after_ns == 0);
}

bool pool_grows_for_newcomer(const struct pool_state *state, size_t bytes)
{
    return grows(state, !fits(&state->settings, queued_in_memory(state), bytes));
}

bool pool_grows_for_queue(const struct pool_state *state)
{
    struct pool_usage used = queued_in_memory(state);
    return grows(state, pool_queued(state) + state->outside.eligible > state->settings.queue ||
                            (used.tasks > 1 && used.bytes > state->settings.queue_bytes));
}

int64_t pool_growth_time(const struct pool_state *state, int64_t oldest_ready_ns)
{
    if (state->threads >= state->settings.max ||
        state->settings.grow_after_ns == POOL_GROW_ON_FULL_QUEUE)
        return NEVER;
    return clock_add(oldest_ready_ns, state->settings.grow_after_ns);
}

int64_t pool_leaving_time(const struct pool_state *state, int64_t idle_since_ns)
{
    if (state->threads > state->settings.max)
        return idle_since_ns;
    if (state->threads > state->settings.core || state->settings.core_timeout)
        return clock_add(idle_since_ns, state->settings.keep_alive_ns);
    return NEVER;
}
