/* What the pool's own files share. One lock guards everything but `name`, `hooks` and `inbox`.
 *
 * A task that starts is counted against a free thread at once, but is not tied to one: it joins
 * the `handed` list, and the first free thread to look takes it. A sleeping thread is woken only
 * if none is already coming, and wakes the next if it leaves tasks behind. So a stream of short
 * tasks needs few wake-ups, and no task waits behind one that blocks. */
#pragma once

#include "common/clock.h"
#include "pool/inbox.h"
#include "pool/poller.h"
#include "pool/queue.h"
#include "pool/rules.h"

#include <pthread.h>
#include <stdatomic.h>

enum pool_phase {
    POOL_OPEN,
    POOL_DRAINING,
    POOL_TERMINATING, /* no task or thread is left, and the `terminated` hook runs */
    POOL_TERMINATED,
};

struct pool {
    struct pool_mutex lock;
    enum pool_phase phase;
    bool gate_closed;
    bool inbox_open;          /* a copy, outside the cache line that submitters write */
    uint64_t inbox_closed_at; /* its position then; tasks since have yet to be numbered */
    uint64_t last_sequence;
    struct pool_task *handed;
    struct pool_state state;
    struct pool_queue queue;

    struct pool_sleeper *sleepers; /* the latest first, so that the surplus times out */
    uint32_t waking;               /* threads that were woken and have yet to look for work */
    bool polling;                  /* a thread watches `work_handed` */
    atomic_bool work_handed;       /* read without the lock */
    struct pool_poller poller;
    struct yielder yielder; /* the polling thread's */
    struct yielder stream_yielder;
    uint64_t refreshes;

    uint32_t alive; /* state.threads, and those on their way out */
    uint32_t largest;
    bool spawn_failed; /* at the latest attempt */
    bool has_departed;
    pthread_t departed; /* joined by the next thread to leave, or by pool_destroy() */

    struct pool_submitter *waiting; /* blocked submitters with no answer yet, the earliest first */
    uint32_t blocked;               /* those, and the answered ones that have yet to wake */
    struct pool_condition
        ending; /* the phase moved on, or a blocked submitter left a closed pool */

    char name[16];
    struct pool_hooks hooks;

    struct pool_inbox inbox;
};

/* lock.c */

/* Needs the lock. */
static inline void pool_close_inbox(struct pool *pool)
{
    if (pool->inbox_open)
        pool_inbox_close(pool);
}

static inline void pool_lock(struct pool *pool)
{
    pool_acquire(&pool->lock);
    pool_close_inbox(pool);
}

/* Unlocks after a change, waking whoever can act on it. The pool may be gone when it returns. */
void pool_publish(struct pool *pool);

/* The rest need the lock. */

/* threads.c */

/* Adds a free thread, unless the system refuses. */
bool pool_spawn(struct pool *pool);

/* idle.c */

/* Drops the lock until there may be something to do, or until the deadline. */
void pool_idle(struct pool *pool, int64_t deadline_ns);
/* The thread, if any, that must be passed to pool_wake() for the handed tasks to start. */
struct pool_sleeper *pool_choose_sleeper(struct pool *pool);
/* Needs no lock. */
void pool_wake(struct pool_sleeper *sleeper);
void pool_wake_all(struct pool *pool);

/* submit.c */

/* Answers each blocked submitter whose task is no longer rejected. */
void pool_admit_waiting(struct pool *pool);

/* dispatch.c */

/* Starts the head of the queue whatever the gate says, if the admission rule allows. */
struct pool_task *pool_start_head(struct pool *pool);
/* Starts all that the gate and the admission rule allow. */
void pool_dispatch(struct pool *pool);

/* Inline, since every task passes through them. */

static inline struct pool_usage *pool_usage_of(struct pool *pool, const struct pool_task *task)
{
    if (task->stored)
        return &pool->state.stored;
    return task->urgent ? &pool->state.urgent : &pool->state.evictable;
}

static inline void pool_enqueue(struct pool *pool, struct pool_task *task)
{
    if (task->ready_ns == 0 && pool->state.settings.grow_after_ns != POOL_GROW_ON_FULL_QUEUE)
        task->ready_ns = clock_now_ns();
    struct pool_usage *usage = pool_usage_of(pool, task);
    usage->tasks++;
    usage->bytes += task->bytes;
    pool_queue_add(&pool->queue, task);
}

/* Returns the task. Takes NULL. */
static inline struct pool_task *pool_dequeue(struct pool *pool, struct pool_task *task)
{
    if (!task)
        return NULL;
    struct pool_usage *usage = pool_usage_of(pool, task);
    usage->tasks--;
    usage->bytes -= task->bytes;
    pool_queue_remove(&pool->queue, task);
    return task;
}

static inline struct pool_task *pool_head(struct pool *pool)
{
    return pool_queue_first(&pool->queue, pool->state.settings.order);
}

/* Needs a free thread. */
static inline void pool_hand_over(struct pool *pool, struct pool_task *task)
{
    pool->state.active++;
    DL_APPEND(pool->handed, task);
}
