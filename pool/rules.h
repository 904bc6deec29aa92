/* When a task fits, when the pool grows and when a thread leaves: pure functions of the state. */
#pragma once

#include "common/clock.h"
#include "common/macros.h"
#include "pool/pool.h"

struct pool_usage {
    uint64_t tasks;
    uint64_t bytes;
};

struct pool_state {
    uint32_t threads;
    uint32_t active; /* tasks that count as started; never more than threads */
    /* Each queued task is counted in one of these. */
    struct pool_usage evictable, urgent, stored;
    struct pool_outside outside;
    struct pool_settings settings;
};

static inline uint64_t pool_queued(const struct pool_state *state)
{
    return state->evictable.tasks + state->urgent.tasks + state->stored.tasks;
}

static inline bool pool_has_free_thread(const struct pool_state *state)
{
    return state->active < MIN(state->threads, state->settings.max);
}

static inline struct pool_usage pool_usage_sum(struct pool_usage a, struct pool_usage b)
{
    return (struct pool_usage){a.tasks + b.tasks, a.bytes + b.bytes};
}

static inline struct pool_usage pool_queued_in_memory(const struct pool_state *state)
{
    return pool_usage_sum(state->evictable, state->urgent);
}

static inline struct pool_usage pool_reserved(const struct pool_state *state)
{
    return (struct pool_usage){state->outside.reserved, state->outside.reserved_bytes};
}

/* A task of any size fits an empty queue, or it could never wait at all. */
static inline bool pool_fits(const struct pool_settings *settings, struct pool_usage used,
                             size_t bytes)
{
    if (used.tasks >= settings->queue)
        return false;
    return used.tasks == 0 ||
           (used.bytes <= settings->queue_bytes && bytes <= settings->queue_bytes - used.bytes);
}

static inline bool pool_has_room(const struct pool_state *state, size_t bytes)
{
    return pool_fits(&state->settings,
                     pool_usage_sum(pool_queued_in_memory(state), pool_reserved(state)), bytes);
}

static inline bool pool_eviction_can_make_room(const struct pool_state *state, size_t bytes)
{
    return pool_fits(&state->settings, pool_usage_sum(state->urgent, pool_reserved(state)), bytes);
}

static inline bool pool_grows(const struct pool_state *state, bool queue_overflows)
{
    if (state->threads >= state->settings.max)
        return false;
    if (state->threads < state->settings.core || state->threads == 0)
        return true;
    return !pool_has_free_thread(state) && (queue_overflows || state->settings.grow_after_ns == 0);
}

/* Whether to start a thread for a new task. */
static inline bool pool_grows_for_newcomer(const struct pool_state *state, size_t bytes)
{
    return pool_grows(state, !pool_fits(&state->settings, pool_queued_in_memory(state), bytes));
}

/* Whether to start a thread for the head of a queue that is not empty. */
static inline bool pool_grows_for_queue(const struct pool_state *state)
{
    struct pool_usage used = pool_queued_in_memory(state);
    return pool_grows(state, pool_queued(state) + state->outside.eligible > state->settings.queue ||
                                 (used.tasks > 1 && used.bytes > state->settings.queue_bytes));
}

/* How much is sure to be queued and to start no thread, for as long as none becomes free. */
static inline struct pool_usage pool_certain_room(const struct pool_state *state)
{
    const struct pool_settings *settings = &state->settings;
    struct pool_usage used = pool_usage_sum(pool_queued_in_memory(state), pool_reserved(state));
    used.tasks += state->stored.tasks + state->outside.eligible;
    if (pool_has_free_thread(state) || pool_grows(state, false) || used.tasks >= settings->queue ||
        used.bytes > settings->queue_bytes)
        return (struct pool_usage){0};
    return (struct pool_usage){settings->queue - used.tasks, settings->queue_bytes - used.bytes};
}

/* From when grow_after allows another thread, or NEVER. */
static inline int64_t pool_growth_time(const struct pool_state *state, int64_t oldest_ready_ns)
{
    if (state->threads >= state->settings.max ||
        state->settings.grow_after_ns == POOL_GROW_ON_FULL_QUEUE)
        return NEVER;
    return clock_add(oldest_ready_ns, state->settings.grow_after_ns);
}

/* When a thread that finds no work leaves, or NEVER. */
static inline int64_t pool_leaving_time(const struct pool_state *state, int64_t idle_since_ns)
{
    if (state->threads > state->settings.max)
        return idle_since_ns;
    if (state->threads > state->settings.core || state->settings.core_timeout)
        return clock_add(idle_since_ns, state->settings.keep_alive_ns);
    return NEVER;
}
