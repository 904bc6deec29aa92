/* The admission rule and the rejection policies. A task that is refused is left untouched, so
 * that it can be offered to another pool. */
#include "pool/internal.h"

#include <utlist.h>

/* Lives on a blocked submitter's stack. Whoever makes room admits the task on its behalf, so it
 * wakes once, and a later submitter cannot take the room first. */
struct pool_submitter {
    struct pool_task *task;
    enum pool_admission answer; /* POOL_REJECTED while it is on the `waiting` list */
    struct pool_condition answered;
    struct pool_submitter *prev, *next;
};

static void assign_sequence(struct pool *pool, struct pool_task *task)
{
    if (task->rank.sequence == 0)
        task->rank.sequence = pool->last_sequence + 1;
    pool->last_sequence = MAX(pool->last_sequence, task->rank.sequence);
}

static enum pool_admission join_queue(struct pool *pool, struct pool_task *task, bool permitted)
{
    assign_sequence(pool, task);
    pool_enqueue(pool, task);
    if (permitted)
        pool_start_head(pool);
    pool_dispatch(pool);
    return task->queue ? POOL_QUEUED : POOL_STARTED;
}

static enum pool_admission admit(struct pool *pool, struct pool_task *task, unsigned flags)
{
    const struct pool_state *state = &pool->state;
    if (pool->phase != POOL_OPEN)
        return POOL_CLOSED;
    bool permitted = pool->gate_closed && (flags & POOL_PERMIT) && pool_queued(state) == 0;
    if ((flags & POOL_FORCE) || task->stored || task->urgent)
        return join_queue(pool, task, permitted);

    if (!pool->gate_closed || permitted) {
        if (pool_grows_for_newcomer(state, task->bytes))
            pool_spawn(pool);
        if (pool_has_free_thread(state)) {
            assign_sequence(pool, task);
            pool_hand_over(pool, task);
            return POOL_STARTED;
        }
        if (state->threads == 0)
            return POOL_REJECTED;
    }
    return pool_has_room(state, task->bytes) ? join_queue(pool, task, permitted) : POOL_REJECTED;
}

static enum pool_admission displace_oldest(struct pool *pool, struct pool_task *task,
                                           struct pool_task **evicted)
{
    bool lacks_thread = !pool->gate_closed && pool->state.threads == 0;
    if (lacks_thread || !pool_eviction_can_make_room(&pool->state, task->bytes))
        return POOL_DISCARDED;
    while (!pool_has_room(&pool->state, task->bytes)) {
        struct pool_task *oldest = pool_dequeue(pool, pool_queue_oldest_evictable(&pool->queue));
        DL_APPEND(*evicted, oldest);
    }
    return join_queue(pool, task, false);
}

void pool_admit_waiting(struct pool *pool)
{
    struct pool_submitter *submitter, *following;
    DL_FOREACH_SAFE(pool->waiting, submitter, following) {
        submitter->answer = admit(pool, submitter->task, 0);
        if (submitter->answer != POOL_REJECTED) {
            DL_DELETE(pool->waiting, submitter);
            pool_condition_broadcast(&submitter->answered);
        } else if (!pool_has_room(&pool->state, 0)) {
            return; /* a smaller task would not fit either */
        }
    }
}

static enum pool_admission wait_for_room(struct pool *pool, struct pool_task *task)
{
    int64_t deadline_ns = clock_add(clock_now_ns(), pool->state.settings.block_timeout_ns);
    struct pool_submitter self = {
        .task = task, .answer = POOL_REJECTED, .answered = POOL_CONDITION_INITIALIZER};
    DL_APPEND(pool->waiting, &self);
    pool->blocked++;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    while (self.answer == POOL_REJECTED &&
           pool_condition_wait(&self.answered, &pool->lock, deadline_ns))
        continue;
    pthread_setcancelstate(cancel_state, NULL);
    if (self.answer == POOL_REJECTED)
        DL_DELETE(pool->waiting, &self);
    pool->blocked--;
    if (pool->phase != POOL_OPEN)
        pool_condition_broadcast(&pool->ending);
    pool_condition_destroy(&self.answered);
    return self.answer;
}

static enum pool_admission reject(struct pool *pool, struct pool_task *task, bool may_block,
                                  struct pool_task **evicted)
{
    switch (pool->state.settings.reject) {
    case POOL_CALLER_RUNS:
        return POOL_RUN_IN_CALLER;
    case POOL_DISCARD:
        return POOL_DISCARDED;
    case POOL_DISCARD_OLDEST:
        return displace_oldest(pool, task, evicted);
    case POOL_BLOCK:
        return may_block ? wait_for_room(pool, task) : POOL_REJECTED;
    case POOL_ABORT:
        break;
    }
    return POOL_REJECTED;
}

enum pool_admission pool_submit(struct pool *pool, struct pool_task *task, bool may_block,
                                struct pool_task **evicted)
{
    *evicted = NULL;
    bool plain = pool_task_is_plain(task);
    pool_lock(pool);
    enum pool_admission admission = admit(pool, task, 0);
    if (admission == POOL_QUEUED && plain)
        pool_inbox_offer_room(pool);
    else if (admission == POOL_REJECTED)
        admission = reject(pool, task, may_block, evicted);
    pool_publish(pool);
    return admission;
}

enum pool_admission pool_offer(struct pool *pool, struct pool_task *task, unsigned flags)
{
    pool_lock(pool);
    enum pool_admission admission = admit(pool, task, flags);
    pool_publish(pool);
    return admission;
}
