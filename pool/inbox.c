#include "pool/internal.h"

#define LOOKAHEAD 8

/* A list alone would let a thread fetch only one task at a time from the submitter's cache. */
static void point_ahead(struct pool_inbox *inbox, struct pool_task *latest)
{
    if (inbox->used.tasks == 1) {
        inbox->trailing = latest;
    } else if (inbox->used.tasks > LOOKAHEAD) {
        inbox->trailing->ahead = latest;
        inbox->trailing = inbox->trailing->next;
    }
}

bool pool_inbox_put(struct pool *pool, struct pool_task *task)
{
    struct pool_inbox *inbox = &pool->inbox;
    if (!inbox->open)
        return false;
    pool_acquire_in_turn(&inbox->lock);
    bool fits = inbox->room.tasks > 0 && task->bytes <= inbox->room.bytes;
    if (fits) {
        inbox->room.tasks--;
        inbox->room.bytes -= task->bytes;
        inbox->used.tasks++;
        inbox->used.bytes += task->bytes;
        task->rank.sequence = ++inbox->last_sequence;
        task->queue = &pool->queue;
        pool_line_stamp(&inbox->line, task);
        pool_line_append(&inbox->line, task);
        point_ahead(inbox, task);
    }
    pool_release(&inbox->lock);
    return fits;
}

static bool plain_tasks_run_last(const struct pool *pool)
{
    const struct pool_task *first = pool->queue.line.tasks;
    return pool->state.settings.order != POOL_LIFO && pool->queue.sorted == 0 && first &&
           first->prev->rank.priority >= 0;
}

void pool_inbox_offer_room(struct pool *pool)
{
    if (pool->gate_closed || pool->waiting || !plain_tasks_run_last(pool))
        return;
    struct pool_usage room = pool_certain_room(&pool->state);
    if (room.tasks == 0)
        return;
    struct pool_inbox *inbox = &pool->inbox;
    pool_acquire(&inbox->lock);
    inbox->room = room;
    inbox->last_sequence = pool->last_sequence;
    inbox->line = pool_line_continuation(&pool->queue.line);
    pool->inbox_open = true;
    atomic_store_explicit(&inbox->open, true, memory_order_relaxed);
    pool_release(&inbox->lock);
}

void pool_inbox_collect(struct pool *pool, bool close)
{
    struct pool_inbox *inbox = &pool->inbox;
    pool_acquire(&inbox->lock);
    if (close || inbox->used.tasks == 0) {
        inbox->room.tasks = 0;
        pool->inbox_open = false;
        atomic_store_explicit(&inbox->open, false, memory_order_relaxed);
    }
    pool->state.evictable = pool_usage_sum(pool->state.evictable, inbox->used);
    inbox->used = (struct pool_usage){0};
    pool->last_sequence = inbox->last_sequence;
    pool_line_join(&pool->queue.line, &inbox->line);
    pool_release(&inbox->lock);
}
