/* The life of a pool thread. It holds the lock except while it waits or calls a hook. */
#include "pool/worker.h"

#include "common/threads.h"

static void refresh(struct pool_worker *worker)
{
    struct pool *pool = worker->pool;
    worker->refreshes = pool->refreshes;
    pool_publish(pool);
    if (pool->hooks.thread_refresh)
        pool->hooks.thread_refresh(pool->hooks.context, worker->state);
    pool_lock(pool);
}

static void wait_or_retire(struct pool_worker *worker, int64_t *idle_since_ns)
{
    struct pool *pool = worker->pool;
    int64_t now_ns = clock_now_ns();
    *idle_since_ns = MIN(*idle_since_ns, now_ns);
    int64_t leaving_ns = pool_leaving_time(&pool->state, *idle_since_ns);
    bool drained = pool->phase != POOL_OPEN && pool_queued(&pool->state) == 0;
    if (drained || leaving_ns <= now_ns)
        pool_retire(worker);
    else
        pool_idle(pool, leaving_ns);
}

static void serve(struct pool_worker *worker)
{
    int64_t idle_since_ns = NEVER;
    while (!worker->retired) {
        if (pool_needs_refresh(worker)) {
            refresh(worker);
        } else if (worker->pool->handed) {
            pool_run_tasks(worker);
            idle_since_ns = NEVER;
        } else {
            wait_or_retire(worker, &idle_since_ns);
        }
    }
}

/* Each thread joins the one that left before it, so joining the last waits for them all. */
static void depart(struct pool *pool)
{
    pool_lock(pool);
    bool has_predecessor = pool->has_departed;
    pthread_t predecessor = pool->departed;
    pool->has_departed = true;
    pool->departed = pthread_self();
    pool->alive--;
    pool_publish(pool);
    if (has_predecessor)
        pthread_join(predecessor, NULL);
}

static void *thread_main(void *argument)
{
    struct pool *pool = argument;
    pthread_setname_np(pthread_self(), pool->name);
    pool_lock(pool);
    struct pool_worker worker = {.pool = pool, .refreshes = pool->refreshes};
    pool_release(&pool->lock);
    if (pool->hooks.thread_start)
        worker.state = pool->hooks.thread_start(pool->hooks.context);

    pool_lock(pool);
    serve(&worker);
    pool_publish(pool);

    if (pool->hooks.thread_stop)
        pool->hooks.thread_stop(pool->hooks.context, worker.state);
    depart(pool);
    return NULL;
}

bool pool_spawn(struct pool *pool)
{
    pthread_t thread;
    pool->spawn_failed = thread_create(&thread, thread_main, pool) != 0;
    if (pool->spawn_failed)
        return false;
    pool->alive++;
    pool->state.threads++;
    pool->largest = MAX(pool->largest, pool->state.threads);
    return true;
}
