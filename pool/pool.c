/* Creating, steering and ending a pool. */
#include "pool/internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

int pool_create(const char *name, const struct pool_settings *settings,
                const struct pool_hooks *hooks, struct pool **pool)
{
    if (!hooks->run || settings->max == 0 || settings->core > settings->max)
        return -EINVAL;
    struct pool *created = aligned_alloc(alignof(struct pool), sizeof *created);
    if (!created)
        return -ENOMEM;
    *created = (struct pool){
        .ending = POOL_CONDITION_INITIALIZER,
        .hooks = *hooks,
    };
    memcpy(created->name, name, strnlen(name, sizeof created->name - 1));
    *pool = created;
    pool_configure(created, settings);
    return 0;
}

static void prestart(struct pool *pool)
{
    while (pool->state.threads < pool->state.settings.core && pool_spawn(pool))
        continue;
}

void pool_configure(struct pool *pool, const struct pool_settings *settings)
{
    pool_lock(pool);
    pool->state.settings = *settings;
    pool_dispatch(pool);
    if (settings->prestart && pool->phase == POOL_OPEN)
        prestart(pool);
    pool_wake_all(pool);
    pool_publish(pool);
}

void pool_refresh(struct pool *pool)
{
    pool_lock(pool);
    pool->refreshes++;
    pool_wake_all(pool);
    pool_publish(pool);
}

struct pool_figures pool_figures(struct pool *pool)
{
    const struct pool_state *state = &pool->state;
    pool_lock(pool);
    struct pool_figures figures = {
        .threads = state->threads,
        .active = state->active,
        .largest = pool->largest,
        .queued = pool_queued(state),
        .queued_bytes = state->evictable.bytes + state->urgent.bytes + state->stored.bytes,
        .queued_stored = state->stored.tasks,
        .queued_stored_bytes = state->stored.bytes,
        .oldest_ready_ns = pool_queue_oldest_ready_ns(&pool->queue),
        .last_sequence = pool->last_sequence,
    };
    pool_release(&pool->lock);
    return figures;
}

bool pool_can_queue(struct pool *pool, size_t bytes, bool evicting)
{
    pool_lock(pool);
    bool fits = (evicting ? pool_eviction_can_make_room : pool_has_room)(&pool->state, bytes);
    pool_release(&pool->lock);
    return fits;
}

void pool_set_outside(struct pool *pool, struct pool_outside outside)
{
    pool_lock(pool);
    pool->state.outside = outside;
    pool_dispatch(pool);
    pool_publish(pool);
}

void pool_set_gate(struct pool *pool, bool closed)
{
    pool_lock(pool);
    pool->gate_closed = closed;
    pool_dispatch(pool);
    pool_publish(pool);
}

static void refuse_new_tasks(struct pool *pool)
{
    if (pool->phase == POOL_OPEN)
        pool->phase = POOL_DRAINING;
}

void pool_drain(struct pool *pool)
{
    pool_lock(pool);
    refuse_new_tasks(pool);
    pool_publish(pool);
}

struct pool_task *pool_stop(struct pool *pool)
{
    struct pool_task *unstarted = NULL, *task;
    pool_lock(pool);
    refuse_new_tasks(pool);
    while ((task = pool_dequeue(pool, pool_head(pool))))
        DL_APPEND(unstarted, task);
    pool_publish(pool);
    return unstarted;
}

bool pool_await_termination(struct pool *pool, int64_t deadline_ns)
{
    pool_lock(pool);
    while (pool->phase < POOL_TERMINATING &&
           pool_condition_wait(&pool->ending, &pool->lock, deadline_ns))
        continue;
    bool terminated = pool->phase >= POOL_TERMINATING;
    pool_release(&pool->lock);
    return terminated;
}

/* Waits out the `terminated` hook, blocked submitters and the threads' last instructions. */
static void await_last_use(struct pool *pool)
{
    pool_lock(pool);
    while (pool->phase != POOL_TERMINATED || pool->blocked > 0)
        pool_condition_wait(&pool->ending, &pool->lock, NEVER);
    pool_release(&pool->lock);
    if (pool->has_departed)
        pthread_join(pool->departed, NULL);
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    pool_drain(pool);
    pool_set_gate(pool, false);
    while (!pool_await_termination(pool, pool_tick(pool, clock_now_ns())))
        continue;
    await_last_use(pool);
    pool_condition_destroy(&pool->ending);
    pool_inbox_free(&pool->inbox);
    free(pool);
}
