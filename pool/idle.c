/* How a thread without work waits, and how it is woken. */
#include "pool/internal.h"

#include <semaphore.h>
#include <utlist.h>

/* A little more than it takes a caller to wake up to one result and submit again. */
#define POLL_NS (60 * MICROSECOND)
#define MAX_POLL_PENALTY 64

/* Lives on the sleeping thread's stack. */
struct pool_sleeper {
    sem_t wake_up;
    bool chosen; /* off the list: wake_up is posted, or is about to be */
    struct pool_sleeper *prev, *next;
};

/* One thread at a time polls, and only while that pays: each poll in vain doubles the number of
 * chances that are passed up. */
static bool should_poll(struct pool *pool)
{
    if (pool->polling)
        return false;
    if (pool->polls_to_skip == 0)
        return true;
    pool->polls_to_skip--;
    return false;
}

static bool work_was_handed(struct pool *pool)
{
    return atomic_load_explicit(&pool->work_handed, memory_order_relaxed);
}

static void poll_for_work(struct pool *pool)
{
    pool->polling = true;
    atomic_store_explicit(&pool->work_handed, false, memory_order_relaxed);
    pthread_mutex_unlock(&pool->lock);

    int64_t deadline_ns = clock_now_ns() + POLL_NS;
    while (!work_was_handed(pool) && clock_now_ns() < deadline_ns)
        continue;
    bool paid = work_was_handed(pool);

    pool_lock(pool);
    pool->polling = false;
    pool->poll_penalty = paid ? 0 : MIN(2 * pool->poll_penalty + 1, MAX_POLL_PENALTY);
    pool->polls_to_skip = pool->poll_penalty;
}

static void sleep_until(struct pool *pool, int64_t deadline_ns)
{
    struct pool_sleeper self = {0};
    sem_init(&self.wake_up, 0, 0);
    DL_PREPEND(pool->sleepers, &self);
    pthread_mutex_unlock(&pool->lock);

    struct timespec deadline = clock_timespec(deadline_ns);
    bool posted = sem_clockwait(&self.wake_up, CLOCK_MONOTONIC, &deadline) == 0;

    pool_lock(pool);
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
    if (should_poll(pool))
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
