/* Taking the pool's lock, and the wake-ups that are owed on leaving it. */
#include "pool/internal.h"

#define FIRST_BACKOFF_NS (MICROSECOND / 2)
#define LAST_BACKOFF_NS (16 * MICROSECOND)

/* A thread that finds the lock taken stays away for a moment instead of sleeping on it. The
 * holder then gets through a run of tasks with the pool in its own cache, and with no futex call
 * to make. */
void pool_lock(struct pool *pool)
{
    for (int64_t backoff_ns = FIRST_BACKOFF_NS; backoff_ns <= LAST_BACKOFF_NS; backoff_ns *= 2) {
        if (pthread_mutex_trylock(&pool->lock) == 0)
            return;
        int64_t retry_ns = clock_now_ns() + backoff_ns;
        while (clock_now_ns() < retry_ns)
            continue;
    }
    pthread_mutex_lock(&pool->lock);
}

static void enter_phase(struct pool *pool, enum pool_phase phase)
{
    pool->phase = phase;
    pthread_cond_broadcast(&pool->ending);
}

static void terminate(struct pool *pool)
{
    enter_phase(pool, POOL_TERMINATING);
    if (pool->hooks.terminated) {
        pthread_mutex_unlock(&pool->lock);
        pool->hooks.terminated(pool->hooks.context);
        pool_lock(pool);
    }
    enter_phase(pool, POOL_TERMINATED);
}

void pool_publish(struct pool *pool)
{
    if (pool->waiting)
        pool_admit_waiting(pool);
    if (pool->phase == POOL_DRAINING && pool_queued(&pool->state) == 0) {
        pool_wake_all(pool);
        if (pool->alive == 0)
            terminate(pool);
    }
    struct pool_sleeper *sleeper = pool->handed ? pool_choose_sleeper(pool) : NULL;
    pthread_mutex_unlock(&pool->lock);
    if (sleeper)
        pool_wake(sleeper);
}
