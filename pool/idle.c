/* How a thread without work waits, and how it is woken. */
#include "pool/internal.h"

#include <semaphore.h>
#include <utlist.h>

/* Lives on the sleeping thread's stack. */
struct pool_sleeper {
    sem_t wake_up;
    bool chosen; /* off the list: wake_up is posted, or is about to be */
    struct pool_sleeper *prev, *next;
};

static void poll_for_work(struct pool *pool)
{
    pool->polling = true;
    atomic_store_explicit(&pool->work_handed, false, memory_order_relaxed);
    pool_release(&pool->lock);

    bool paid = pool_poll(&pool->work_handed, &pool->yielder);

    pool_acquire(&pool->lock);
    pool->polling = false;
    pool_poller_learn(&pool->poller, paid);
}

static void sleep_until(struct pool *pool, int64_t deadline_ns)
{
    struct pool_sleeper self = {0};
    sem_init(&self.wake_up, 0, 0);
    DL_PREPEND(pool->sleepers, &self);
    pool_release(&pool->lock);

    struct timespec deadline = clock_timespec(deadline_ns);
    bool posted = sem_clockwait(&self.wake_up, CLOCK_MONOTONIC, &deadline) == 0;

    pool_acquire(&pool->lock);
    if (self.chosen) {
        /* The semaphore has to outlive a post that is still on its way. */
        while (!posted)
            posted = sem_wait(&self.wake_up) == 0;
        pool->waking--;
    } else {
        DL_DELETE(pool->sleepers, &self);
    }
    sem_destroy(&self.wake_up);
}

void pool_idle(struct pool *pool, int64_t deadline_ns)
{
    if (!pool->polling && pool_poller_tries(&pool->poller))
        poll_for_work(pool);
    else
        sleep_until(pool, deadline_ns);
}

static struct pool_sleeper *choose_latest(struct pool *pool)
{
    struct pool_sleeper *sleeper = pool->sleepers;
    DL_DELETE(pool->sleepers, sleeper);
    sleeper->chosen = true;
    pool->waking++;
    return sleeper;
}

struct pool_sleeper *pool_choose_sleeper(struct pool *pool)
{
    if (pool->polling) {
        atomic_store_explicit(&pool->work_handed, true, memory_order_relaxed);
        return NULL;
    }
    return pool->sleepers && pool->waking == 0 ? choose_latest(pool) : NULL;
}

void pool_wake(struct pool_sleeper *sleeper)
{
    sem_post(&sleeper->wake_up);
}

void pool_wake_all(struct pool *pool)
{
    while (pool->sleepers)
        pool_wake(choose_latest(pool));
}
