/* What a pool thread keeps for itself. The functions need the lock. */
#pragma once

#include "pool/internal.h"

struct pool_worker {
    struct pool *pool;
    void *state; /* from thread_start */
    uint64_t refreshes;
    struct pool_window window;
    uint64_t window_size;
    int64_t window_ns;       /* when it got the window */
    uint64_t inbox_position; /* when it last became free */
    bool saw_stream;         /* since the time before */
    bool retired;            /* no longer counted in state.threads */
};

static inline void pool_retire(struct pool_worker *worker)
{
    worker->retired = true;
    worker->pool->state.threads--;
}

static inline bool pool_needs_refresh(const struct pool_worker *worker)
{
    return worker->refreshes != worker->pool->refreshes;
}

/* Runs the first handed task, and then queued ones until the thread is free. */
void pool_run_tasks(struct pool_worker *worker);
