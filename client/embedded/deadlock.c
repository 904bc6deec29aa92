/* Pool threads that wait for tasks of their own pool. The pool's lock is held throughout, so no
 * thread begins or ends a wait meanwhile. */
#include "client/embedded/internal.h"

#include <utlist.h>

/* No other cycle can exist: the wait that would have closed it was refused. */
static bool waits_for_itself(const struct worker *worker)
{
    const struct worker *next = worker;
    do
        next = next->awaited->runner;
    while (next && next != worker && next->awaited);
    return next == worker;
}

/* Whether only a thread of the pool can complete it, unlike one that is being cancelled. */
static bool needs_thread(executor_pool *pool, executor_future *future)
{
    pthread_mutex_lock(&future->lock);
    bool queued = future->task && pool_is_queued(pool->inner, &future->task->queued);
    pthread_mutex_unlock(&future->lock);
    return queued || future->runner;
}

static bool all_threads_stuck(executor_pool *pool)
{
    uint32_t threads = pool_figures(pool->inner).threads, stuck = 0;
    if (pool->waiting_workers < threads)
        return false;
    struct worker *worker;
    DL_FOREACH(pool->workers, worker)
        stuck += worker->awaited && needs_thread(pool, worker->awaited);
    return stuck >= threads;
}

static bool start_out_of_turn(executor_pool *pool, executor_future *future)
{
    pthread_mutex_lock(&future->lock);
    bool started = future->task && pool_start_now(pool->inner, &future->task->queued);
    pthread_mutex_unlock(&future->lock);
    return started;
}

static bool pool_can_progress(executor_pool *pool)
{
    if (!all_threads_stuck(pool))
        return true;
    struct worker *worker;
    DL_FOREACH(pool->workers, worker)
        if (worker->awaited && start_out_of_turn(pool, worker->awaited))
            return true;
    return !all_threads_stuck(pool); /* a submit may just have started the last thread */
}

static void set_awaited(struct worker *worker, executor_future *future)
{
    worker->frame.pool->waiting_workers += (future != NULL) - (worker->awaited != NULL);
    worker->awaited = future;
}

bool deadlock_try_wait(struct worker *worker, executor_future *future)
{
    executor_pool *pool = worker->frame.pool;
    pthread_mutex_lock(&pool->lock);
    set_awaited(worker, future);
    /* Between tasks the thread counts as free, so the awaited task may be its own next one. */
    bool possible = worker->busy_since_ns && !waits_for_itself(worker) && pool_can_progress(pool);
    if (!possible) {
        set_awaited(worker, NULL);
        tally_count(&pool->tally, TALLY_DEADLOCKS);
    }
    pthread_mutex_unlock(&pool->lock);
    return possible;
}

void deadlock_end_wait(struct worker *worker)
{
    executor_pool *pool = worker->frame.pool;
    pthread_mutex_lock(&pool->lock);
    set_awaited(worker, NULL);
    pthread_mutex_unlock(&pool->lock);
}
