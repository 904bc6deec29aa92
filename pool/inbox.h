/* The tail of the queue, under a lock of its own, so that submitters and busy threads do not wait
 * for each other or share a cache line.
 *
 * It is open only while the admission rule is sure to queue the next `room` plain tasks behind all
 * others. A thread that takes the head of the queue keeps that true. Everything else goes through
 * pool_lock(), which closes the inbox and moves its tasks to the queue, so no caller can tell. */
#pragma once

#include "pool/line.h"
#include "pool/mutex.h"
#include "pool/rules.h"

#include <stdatomic.h>

struct pool_inbox {
    struct pool_mutex lock; /* taken after the pool's */
    atomic_bool open;       /* changed under both locks */
    struct pool_usage room, used;
    uint64_t last_sequence;
    struct pool_line line;
    struct pool_task *trailing; /* the first in the line that has no `ahead` */
};

/* Whether its place is at the end of a queue that has no priorities. */
static inline bool pool_task_is_plain(const struct pool_task *task)
{
    return task->ages_in_turn && task->ready_ns != 0 && task->rank.sequence == 0 &&
           task->rank.priority == 0 && !task->stored && !task->urgent;
}

/* Queues a plain task, or returns false. Needs no lock. */
bool pool_inbox_put(struct pool *pool, struct pool_task *task);

/* These need the pool's lock. */

/* After the admission rule has queued a task: opens the inbox if it may be open. */
void pool_inbox_offer_room(struct pool *pool);
/* Moves the tasks of an open inbox to the queue. It closes if told to, or if it had none. */
void pool_inbox_collect(struct pool *pool, bool close);
