/* When a task fits, when the pool grows and when a thread leaves: pure functions of the state. */
#pragma once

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

bool pool_has_room(const struct pool_state *state, size_t bytes);
bool pool_eviction_can_make_room(const struct pool_state *state, size_t bytes);

/* Whether to start a thread for a new task, or for the head of a queue that is not empty. */
bool pool_grows_for_newcomer(const struct pool_state *state, size_t bytes);
bool pool_grows_for_queue(const struct pool_state *state);

/* From when grow_after allows another thread, or NEVER. */
int64_t pool_growth_time(const struct pool_state *state, int64_t oldest_ready_ns);
/* When a thread that finds no work leaves, or NEVER. */
int64_t pool_leaving_time(const struct pool_state *state, int64_t idle_since_ns);
