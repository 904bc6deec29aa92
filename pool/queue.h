/* The waiting tasks, sorted both by rank and by age. The order is only the end that they are
 * taken from, so changing it costs nothing. Not thread-safe. Zeroed, a queue is empty.
 *
 * Most tasks are evictable and come last in both ways. These stand in one plain list, `line`. */
#pragma once

#include "pool/line.h"

struct pool_queue {
    struct pool_line line;
    uint64_t sorted;                  /* how many tasks are in the sets */
    struct pool_sorted by_age[2];     /* [evictable] */
    struct pool_sorted by_rank[2][2]; /* [urgent][stored] */
};

/* Each returns NULL if there is no such task. */
struct pool_task *pool_queue_last_stored(struct pool_queue *queue, enum pool_order order);
struct pool_task *pool_queue_oldest_evictable(struct pool_queue *queue);

/* NEVER if the queue is empty. */
int64_t pool_queue_oldest_ready_ns(struct pool_queue *queue);

/* The parts of the functions below that deal with the sets. */
void pool_queue_sort_in(struct pool_queue *queue, struct pool_task *task);
void pool_queue_sort_out(struct pool_queue *queue, struct pool_task *task);
struct pool_task *pool_queue_first_against(struct pool_queue *queue, enum pool_order order,
                                           struct pool_task *first_in_line);

static inline struct pool_key pool_rank_key(struct pool_rank rank)
{
    return (struct pool_key){-(int64_t)rank.priority, rank.sequence};
}

static inline bool pool_queue_fits_line(const struct pool_queue *queue,
                                        const struct pool_task *task)
{
    if (task->stored || task->urgent)
        return false;
    const struct pool_task *last = queue->line.tasks ? queue->line.tasks->prev : NULL;
    return !last || (last->by_age.key.major <= task->by_age.key.major &&
                     pool_key_below(pool_rank_key(last->rank), pool_rank_key(task->rank)));
}

static inline void pool_queue_add(struct pool_queue *queue, struct pool_task *task)
{
    pool_line_stamp(&queue->line, task);
    task->queue = queue;
    if (pool_queue_fits_line(queue, task))
        pool_line_append(&queue->line, task);
    else
        pool_queue_sort_in(queue, task);
}

static inline void pool_queue_remove(struct pool_queue *queue, struct pool_task *task)
{
    if (task->in_line)
        DL_DELETE(queue->line.tasks, task);
    else
        pool_queue_sort_out(queue, task);
    task->queue = NULL;
}

/* NULL if the queue is empty. */
static inline struct pool_task *pool_queue_first(struct pool_queue *queue, enum pool_order order)
{
    struct pool_task *task =
        queue->line.tasks && order == POOL_LIFO ? queue->line.tasks->prev : queue->line.tasks;
    return queue->sorted ? pool_queue_first_against(queue, order, task) : task;
}
