/* A lock for sections of a few nanoseconds, and a condition to go with it.
 *
 * A thread that finds it taken stays away for a moment instead of sleeping on it. The holder then
 * gets through a run of tasks with the pool in its own cache, and with no futex call to make. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum pool_mutex_state {
    POOL_MUTEX_FREE,
    POOL_MUTEX_HELD,
    POOL_MUTEX_AWAITED, /* held, and a thread may be asleep on it */
};

/* Zeroed, it is free. */
struct pool_mutex {
    atomic_int state;
};

/* Who else wants the same thing. A thread gives up its processor only to let its peers be: that
 * way submitters and busy threads end up on different ones. */
enum pool_rivals {
    POOL_PEERS,
    POOL_ANYONE,
};

/* After a collision in a step that each task of a stream takes. The more often a thread collides,
 * the longer it stays away. */
void pool_give_way(enum pool_rivals rivals);

/* The slow parts of the functions below. */
void pool_acquire_contended(struct pool_mutex *mutex);
void pool_acquire_crowded(struct pool_mutex *mutex, enum pool_rivals rivals);
void pool_release_awaited(struct pool_mutex *mutex);

static inline bool pool_try_acquire(struct pool_mutex *mutex)
{
    int expected = POOL_MUTEX_FREE;
    return atomic_compare_exchange_strong_explicit(&mutex->state, &expected, POOL_MUTEX_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

static inline void pool_acquire(struct pool_mutex *mutex)
{
    if (!pool_try_acquire(mutex))
        pool_acquire_contended(mutex);
}

/* For a step that each task of a stream takes. */
static inline void pool_acquire_in_turn(struct pool_mutex *mutex, enum pool_rivals rivals)
{
    if (!pool_try_acquire(mutex))
        pool_acquire_crowded(mutex, rivals);
}

/* The next holder may free the mutex at once. */
static inline void pool_release(struct pool_mutex *mutex)
{
    if (atomic_exchange_explicit(&mutex->state, POOL_MUTEX_FREE, memory_order_release) ==
        POOL_MUTEX_AWAITED)
        pool_release_awaited(mutex);
}

struct pool_condition {
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

#define POOL_CONDITION_INITIALIZER                                                                 \
    {                                                                                              \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER                                        \
    }

/* Both need the mutex. A wait may end for no reason, and returns false at the deadline. */
bool pool_condition_wait(struct pool_condition *condition, struct pool_mutex *mutex,
                         int64_t deadline_ns);
void pool_condition_broadcast(struct pool_condition *condition);

void pool_condition_destroy(struct pool_condition *condition);
