/* What happens to queued tasks as time passes: deadlines, queue_timeout and grow_after. */
#include "client/embedded/internal.h"

#include <utlist.h>

/* For an overdue task that is not in the queue: its submitter is blocked, or it is starting. */
#define LOOK_AGAIN_NS (10 * MILLISECOND)

static void watch(executor_pool *pool, struct task *task, int64_t due_ns)
{
    pool_sorted_insert(&pool->deadlines, &task->by_deadline, (struct pool_key){.major = due_ns});
}

void timers_watch(executor_pool *pool, struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    watch(pool, task, task->deadline_ns);
    pthread_mutex_unlock(&pool->lock);
}

void timers_unwatch(executor_pool *pool, struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    pool_sorted_remove(&pool->deadlines, &task->by_deadline);
    pthread_mutex_unlock(&pool->lock);
}

void timers_advance(executor_pool *pool, int64_t due_ns)
{
    int64_t armed_ns = pool->timers_due_ns;
    while (due_ns < armed_ns) {
        if (atomic_compare_exchange_weak(&pool->timers_due_ns, &armed_ns, due_ns)) {
            keeper_wake();
            return;
        }
    }
}

/* Returns the next deadline. The lock keeps a task that is in the set from being freed. */
static int64_t expire_by_deadline(executor_pool *pool, int64_t now_ns)
{
    struct pool_task *expired = NULL;
    struct pool_node *node;
    pthread_mutex_lock(&pool->lock);
    while ((node = pool_sorted_end(&pool->deadlines, POOL_LOWEST)) && node->key.major <= now_ns) {
        struct task *task = CONTAINER_OF(node, struct task, by_deadline);
        pool_sorted_remove(&pool->deadlines, node);
        watch(pool, task, now_ns + LOOK_AGAIN_NS);
        if (pool_remove(pool->inner, &task->queued))
            DL_APPEND(expired, &task->queued);
    }
    int64_t next_ns = node ? node->key.major : NEVER;
    pthread_mutex_unlock(&pool->lock);
    task_abandon_all(pool, expired, ENDING_DEADLINE);
    return next_ns;
}

static int64_t expire_by_queue_timeout(executor_pool *pool, int64_t now_ns)
{
    int64_t limit_ns = pool->queue_timeout_ns;
    if (limit_ns == NEVER)
        return NEVER;
    task_abandon_all(pool, pool_evict_ready_by(pool->inner, now_ns - limit_ns),
                     ENDING_QUEUE_TIMEOUT);
    return clock_add(pool_figures(pool->inner).oldest_ready_ns, limit_ns);
}

void timers_run(executor_pool *pool)
{
    /* First, so that a task which queues from here on arms them itself. */
    pool->timers_due_ns = NEVER;
    int64_t now_ns = clock_now_ns();
    struct frame visit;
    visit_begin(pool, &visit);
    timers_arm(pool, expire_by_deadline(pool, now_ns));
    timers_arm(pool, expire_by_queue_timeout(pool, now_ns));
    timers_arm(pool, pool_tick(pool->inner, now_ns));
    visit_end(&visit);
    spares_trim(pool, now_ns);
}
