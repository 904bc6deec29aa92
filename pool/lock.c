/* The wake-ups that are owed on leaving the pool's lock. */
#include "pool/internal.h"

static void enter_phase(struct pool *pool, enum pool_phase phase)
{
    pool->phase = phase;
    pool_condition_broadcast(&pool->ending);
}

static void terminate(struct pool *pool)
{
    enter_phase(pool, POOL_TERMINATING);
    if (pool->hooks.terminated) {
        pool_release(&pool->lock);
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
    pool_release(&pool->lock);
    if (sleeper)
        pool_wake(sleeper);
}
