#include "pool/mutex.h"

#include "common/clock.h"
#include "common/macros.h"
#include "pool/poller.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_BACKOFF_NS (MICROSECOND / 8)
#define LAST_BACKOFF_NS (16 * MICROSECOND)
/* How long a thread tries before it sleeps, since the holder may have lost its processor. */
#define PATIENCE_NS (40 * MICROSECOND)
/* Collisions that are no further apart than this come from a stream of tasks. */
#define CROWDED_NS (2 * MICROSECOND)
/* A backoff this long is worth a system call. */
#define YIELDING_BACKOFF_NS (MICROSECOND / 2)

static void sleep_to_acquire(struct pool_mutex *mutex)
{
    while (atomic_exchange_explicit(&mutex->state, POOL_MUTEX_AWAITED, memory_order_acquire) !=
           POOL_MUTEX_FREE)
        syscall(SYS_futex, &mutex->state, FUTEX_WAIT_PRIVATE, POOL_MUTEX_AWAITED, NULL, NULL, 0);
}

void pool_release_awaited(struct pool_mutex *mutex)
{
    syscall(SYS_futex, &mutex->state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static int64_t longer(int64_t backoff_ns)
{
    return MIN(2 * backoff_ns, LAST_BACKOFF_NS);
}

void pool_acquire_contended(struct pool_mutex *mutex)
{
    int64_t now_ns = clock_now_ns(), backoff_ns = FIRST_BACKOFF_NS;
    for (int64_t give_up_ns = now_ns + PATIENCE_NS; now_ns < give_up_ns;) {
        now_ns = pool_spin_until(now_ns + backoff_ns);
        if (pool_try_acquire(mutex))
            return;
        backoff_ns = longer(backoff_ns);
    }
    sleep_to_acquire(mutex);
}

void pool_give_way(enum pool_rivals rivals)
{
    static _Thread_local int64_t backoff_ns, returned_ns;
    int64_t now_ns = clock_now_ns();
    bool crowded = now_ns - returned_ns < CROWDED_NS + backoff_ns;
    backoff_ns = crowded ? longer(backoff_ns) : FIRST_BACKOFF_NS;
    if (rivals == POOL_PEERS && backoff_ns >= YIELDING_BACKOFF_NS)
        sched_yield();
    returned_ns = pool_spin_until(now_ns + backoff_ns);
}

void pool_acquire_crowded(struct pool_mutex *mutex, enum pool_rivals rivals)
{
    pool_give_way(rivals);
    pool_acquire(mutex);
}

bool pool_condition_wait(struct pool_condition *condition, struct pool_mutex *mutex,
                         int64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    pthread_mutex_lock(&condition->lock); /* first, so that no broadcast is missed */
    pool_release(mutex);
    int error =
        pthread_cond_clockwait(&condition->changed, &condition->lock, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&condition->lock);
    pool_acquire(mutex);
    return error == 0;
}

void pool_condition_broadcast(struct pool_condition *condition)
{
    pthread_mutex_lock(&condition->lock);
    pthread_mutex_unlock(&condition->lock);
    pthread_cond_broadcast(&condition->changed);
}

void pool_condition_destroy(struct pool_condition *condition)
{
    pthread_cond_destroy(&condition->changed);
    pthread_mutex_destroy(&condition->lock);
}
