#include "pool/queue.h"

#include "common/clock.h"

bool pool_rank_precedes(enum pool_order order, struct pool_rank a, struct pool_rank b)
{
    if (order == POOL_LIFO)
        return pool_key_below(pool_rank_key(b), pool_rank_key(a));
    return pool_key_below(pool_rank_key(a), pool_rank_key(b));
}

static struct pool_sorted *rank_set(struct pool_queue *queue, const struct pool_task *task)
{
    return &queue->by_rank[task->urgent][task->stored];
}

static struct pool_sorted *age_set(struct pool_queue *queue, const struct pool_task *task)
{
    return &queue->by_age[!task->urgent && !task->stored];
}

void pool_queue_sort_in(struct pool_queue *queue, struct pool_task *task)
{
    struct pool_key age = task->by_age.key;
    struct pool_key rank =
        task->urgent ? (struct pool_key){0, age.minor} : pool_rank_key(task->rank);
    pool_sorted_insert(age_set(queue, task), &task->by_age, age);
    pool_sorted_insert(rank_set(queue, task), &task->by_rank, rank);
    task->in_line = false;
    queue->sorted++;
}

void pool_queue_sort_out(struct pool_queue *queue, struct pool_task *task)
{
    pool_sorted_remove(age_set(queue, task), &task->by_age);
    pool_sorted_remove(rank_set(queue, task), &task->by_rank);
    queue->sorted--;
}

static struct pool_node *end_of_both(struct pool_sorted sets[2], enum pool_end end)
{
    return pool_node_toward(end, pool_sorted_end(&sets[0], end), pool_sorted_end(&sets[1], end));
}

struct pool_task *pool_queue_first_against(struct pool_queue *queue, enum pool_order order,
                                           struct pool_task *first_in_line)
{
    struct pool_node *node = end_of_both(queue->by_rank[true], POOL_LOWEST);
    if (node)
        return CONTAINER_OF(node, struct pool_task, by_rank);
    node = end_of_both(queue->by_rank[false], order == POOL_LIFO ? POOL_HIGHEST : POOL_LOWEST);
    struct pool_task *task = CONTAINER_OF(node, struct pool_task, by_rank);
    return first_in_line && !pool_rank_precedes(order, task->rank, first_in_line->rank)
               ? first_in_line
               : task;
}

struct pool_task *pool_queue_last_stored(struct pool_queue *queue, enum pool_order order)
{
    enum pool_end tail = order == POOL_LIFO ? POOL_LOWEST : POOL_HIGHEST;
    struct pool_node *node = pool_sorted_end(&queue->by_rank[false][true], tail);
    if (!node)
        node = pool_sorted_end(&queue->by_rank[true][true], POOL_HIGHEST);
    return node ? CONTAINER_OF(node, struct pool_task, by_rank) : NULL;
}

static struct pool_node *older_of_line_and(struct pool_queue *queue, struct pool_node *node)
{
    return pool_node_toward(POOL_LOWEST, queue->line.tasks ? &queue->line.tasks->by_age : NULL,
                            node);
}

struct pool_task *pool_queue_oldest_evictable(struct pool_queue *queue)
{
    struct pool_node *node =
        older_of_line_and(queue, pool_sorted_end(&queue->by_age[true], POOL_LOWEST));
    return node ? CONTAINER_OF(node, struct pool_task, by_age) : NULL;
}

int64_t pool_queue_oldest_ready_ns(struct pool_queue *queue)
{
    struct pool_node *node = older_of_line_and(queue, end_of_both(queue->by_age, POOL_LOWEST));
    return node ? node->key.major : NEVER;
}
