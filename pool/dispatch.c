/* Moves tasks out of the queue, to threads or back to their owner. */
#include "pool/internal.h"

#include <utlist.h>

#define SPAWN_RETRY_NS (100 * MILLISECOND)

/* Starts a queued task (NULL: the head). With `insist`, only max limits growth. */
static struct pool_task *start_queued(struct pool *pool, struct pool_task *task, bool insist)
{
    const struct pool_state *state = &pool->state;
    if (pool_queued(state) == 0)
        return NULL;
    if (pool_grows_for_queue(state) ||
        (insist && !pool_has_free_thread(state) && state->threads < state->settings.max))
        pool_spawn(pool);
    if (!pool_has_free_thread(state))
        return NULL;
    task = task ? task : pool_head(pool);
    pool_hand_over(pool, pool_dequeue(pool, task));
    return task;
}

struct pool_task *pool_start_head(struct pool *pool)
{
    return start_queued(pool, NULL, false);
}

void pool_dispatch(struct pool *pool)
{
    while (!pool->gate_closed && pool_start_head(pool))
        continue;
}

static int64_t growth_time(struct pool *pool)
{
    return pool_growth_time(&pool->state, pool_queue_oldest_ready_ns(&pool->queue));
}

static struct pool_task *start_head_at(struct pool *pool, int64_t now_ns)
{
    return start_queued(pool, NULL, growth_time(pool) <= now_ns);
}

static int64_t next_tick(struct pool *pool, int64_t now_ns)
{
    if (pool_queued(&pool->state) == 0)
        return NEVER;
    int64_t growth_ns = growth_time(pool);
    bool overdue = growth_ns <= now_ns;
    bool lacks_thread = pool->gate_closed ? pool->spawn_failed && pool->state.threads == 0
                                          : overdue || pool_grows_for_queue(&pool->state);
    if (lacks_thread)
        return clock_add(now_ns, SPAWN_RETRY_NS);
    return overdue ? NEVER : growth_ns;
}

int64_t pool_tick(struct pool *pool, int64_t now_ns)
{
    pool_lock(pool);
    while (!pool->gate_closed && start_head_at(pool, now_ns))
        continue;
    int64_t next_ns = next_tick(pool, now_ns);
    pool_publish(pool);
    return next_ns;
}

struct pool_task *pool_start_next(struct pool *pool, int64_t now_ns)
{
    pool_lock(pool);
    struct pool_task *started = start_head_at(pool, now_ns);
    pool_publish(pool);
    return started;
}

struct pool_task *pool_start_now(struct pool *pool, struct pool_task *task)
{
    pool_lock(pool);
    bool startable = !task || task->queue == &pool->queue;
    struct pool_task *started = startable ? start_queued(pool, task, true) : NULL;
    pool_publish(pool);
    return started;
}

struct pool_task *pool_evict_oldest(struct pool *pool)
{
    pool_lock(pool);
    struct pool_task *task = pool_dequeue(pool, pool_queue_oldest_evictable(&pool->queue));
    pool_publish(pool);
    return task;
}

struct pool_task *pool_evict_ready_by(struct pool *pool, int64_t ready_ns)
{
    struct pool_task *evicted = NULL, *task;
    pool_lock(pool);
    while ((task = pool_queue_oldest_evictable(&pool->queue)) && task->ready_ns <= ready_ns) {
        pool_dequeue(pool, task);
        DL_APPEND(evicted, task);
    }
    pool_publish(pool);
    return evicted;
}

bool pool_is_queued(struct pool *pool, const struct pool_task *task)
{
    pool_lock(pool);
    bool queued = task->queue == &pool->queue;
    pool_release(&pool->lock);
    return queued;
}

bool pool_remove(struct pool *pool, struct pool_task *task)
{
    pool_lock(pool);
    bool queued = task->queue == &pool->queue;
    if (queued)
        pool_dequeue(pool, task);
    pool_publish(pool);
    return queued;
}

struct pool_task *pool_first(struct pool *pool)
{
    pool_lock(pool);
    struct pool_task *task = pool_head(pool);
    pool_release(&pool->lock);
    return task;
}

struct pool_task *pool_last_stored(struct pool *pool)
{
    pool_lock(pool);
    struct pool_task *task = pool_queue_last_stored(&pool->queue, pool->state.settings.order);
    pool_release(&pool->lock);
    return task;
}
