/* How a busy thread goes from one task to the next. */
#include "pool/worker.h"

#include <utlist.h>

/* How long tasks gather in the inbox. Longer in a stream of notes, for which nobody waits. */
#define GATHER_NS (5 * MICROSECOND)
#define GATHER_NOTES_NS (20 * MICROSECOND)
/* Too short for even the fastest submitter to fill the queue meanwhile. */
#define GATHER_NS_PER_PLACE 4
/* This many tasks through the inbox make a stream. */
#define STREAM_TASKS 32
/* A stream that has a processor queues or takes a task at least this often. */
#define STREAM_STEP_NS 250

static bool only_inbox_has_tasks(const struct pool *pool)
{
    return pool->inbox_open && !pool->queue.line.tasks;
}

static bool may_go_on(const struct pool_worker *worker)
{
    const struct pool *pool = worker->pool;
    return pool->state.threads <= pool->state.settings.max && !pool->gate_closed &&
           !pool_needs_refresh(worker);
}

static int64_t gathering_time(const struct pool_worker *worker, bool after_note)
{
    bool in_stream = after_note && worker->window_size >= STREAM_TASKS;
    uint64_t places = MIN(worker->pool->state.settings.queue, GATHER_NOTES_NS);
    return MIN(in_stream ? GATHER_NOTES_NS : GATHER_NS, (int64_t)places * GATHER_NS_PER_PLACE);
}

/* A thread that ran tasks as fast as they came would fetch them one by one from the submitter's
 * cache, which slows both. So it lets a few gather. */
static void let_tasks_gather(struct pool_worker *worker, bool after_note)
{
    int64_t until_ns = worker->window_ns + gathering_time(worker, after_note);
    worker->window_ns = clock_now_ns();
    if (worker->window_ns >= until_ns)
        return;
    pool_release(&worker->pool->lock);
    worker->window_ns = pool_spin_until(until_ns);
    pool_acquire(&worker->pool->lock);
}

static bool take_from_inbox(struct pool_worker *worker, bool after_note, union pool_note *next)
{
    struct pool *pool = worker->pool;
    let_tasks_gather(worker, after_note);
    if (!only_inbox_has_tasks(pool) || !may_go_on(worker))
        return false;
    worker->window = pool_inbox_window(&pool->inbox);
    worker->window_size = worker->window.end - pool->inbox.head;
    /* A yield here would take the lock away with it. */
    return pool_inbox_take(&pool->inbox, worker->window, POOL_ANYONE, next);
}

/* After a task: takes the next from the queue, or counts the thread as free. It leaves handed
 * tasks alone, since another thread can start them while this one is in `done`. */
static bool follow_on(struct pool_worker *worker, bool after_note, union pool_note *next)
{
    struct pool *pool = worker->pool;
    if (only_inbox_has_tasks(pool) && take_from_inbox(worker, after_note, next))
        return true;
    if (pool_queued(&pool->state) == 0 || !may_go_on(worker))
        pool_close_inbox(pool);
    if (pool_queued(&pool->state) > 0 && may_go_on(worker)) {
        next->task = pool_dequeue(pool, pool_head(pool));
        return true;
    }
    if (pool->state.threads > pool->state.settings.max)
        pool_retire(worker);
    worker->saw_stream = pool->inbox_closed_at - worker->inbox_position >= STREAM_TASKS;
    worker->inbox_position = pool->inbox_closed_at;
    pool->state.active--;
    pool_dispatch(pool);
    return false;
}

static inline bool take_next(struct pool_worker *worker, bool after_note, union pool_note *next)
{
    struct pool *pool = worker->pool;
    if (pool_inbox_take(&pool->inbox, worker->window, POOL_PEERS, next))
        return true;
    pool_acquire_in_turn(&pool->lock, POOL_ANYONE);
    bool taken = follow_on(worker, after_note, next);
    pool_publish(pool);
    return taken;
}

static uint64_t stream_steps(const struct pool *pool)
{
    return pool->inbox.head + pool->inbox.tail;
}

/* A stream often dries up only because this thread took its submitter's processor. A slow yield
 * earns a rest only if the stream stood still meanwhile: a stranger then had it. */
static void yield_to_submitter(struct pool *pool)
{
    struct yielder yielder = pool->stream_yielder;
    uint64_t steps = stream_steps(pool);
    int64_t left_ns = clock_now_ns();
    pool_release(&pool->lock);
    yield_unless_resting(&yielder, left_ns);
    pool_acquire(&pool->lock);
    bool stood_still =
        (int64_t)(stream_steps(pool) - steps) * STREAM_STEP_NS < clock_now_ns() - left_ns;
    if (stood_still && yielder.rest_end_ns > pool->stream_yielder.rest_end_ns)
        pool->stream_yielder = yielder;
}

void pool_run_tasks(struct pool_worker *worker)
{
    struct pool *pool = worker->pool;
    const struct pool_hooks *hooks = &pool->hooks;
    union pool_note note = {.task = pool->handed};
    DL_DELETE(pool->handed, note.task);
    pool_publish(pool);
    for (bool taken = true; taken;) {
        struct pool_task *task = note.task;
        if (task)
            hooks->run(hooks->context, worker->state, task);
        else
            hooks->notes.run(hooks->context, worker->state, &note);
        taken = take_next(worker, !task, &note);
        if (task && hooks->done)
            hooks->done(hooks->context, task);
    }
    pool_acquire(&pool->lock);
    if (worker->saw_stream)
        yield_to_submitter(pool);
}
