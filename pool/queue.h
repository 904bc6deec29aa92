/* The waiting tasks, sorted both by rank and by age. The order is only the end that they are
 * taken from, so changing it costs nothing. Not thread-safe. Zeroed, a queue is empty. */
#pragma once

#include "pool/pool.h"

struct pool_queue {
    uint64_t arrivals;
    int64_t latest_ready_ns;          /* stands in for a ready_ns of 0 */
    struct pool_sorted by_age[2];     /* [evictable] */
    struct pool_sorted by_rank[2][2]; /* [urgent][stored] */
};

void pool_queue_add(struct pool_queue *queue, struct pool_task *task);
void pool_queue_remove(struct pool_queue *queue, struct pool_task *task);

/* Each returns NULL if there is no such task. */
struct pool_task *pool_queue_first(struct pool_queue *queue, enum pool_order order);
struct pool_task *pool_queue_last_stored(struct pool_queue *queue, enum pool_order order);
struct pool_task *pool_queue_oldest_evictable(struct pool_queue *queue);

/* NEVER if the queue is empty. */
int64_t pool_queue_oldest_ready_ns(struct pool_queue *queue);
