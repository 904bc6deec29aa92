/* The life of a pool thread. It holds the lock except while it waits or calls a hook. */
#include "pool/internal.h"

#include <sched.h>
#include <utlist.h>

#include "common/threads.h"

#define REFILL_EVERY_NS (5 * MICROSECOND)
#define STREAM_NOTES 64

struct worker {
    struct pool *pool;
    void *state; /* from thread_start */
    uint64_t refreshes;
    struct pool_window window;
    int64_t next_refill_ns;
    bool retired; /* no longer counted in state.threads */
};

static void retire(struct worker *worker)
{
    worker->retired = true;
    worker->pool->state.threads--;
}

static bool needs_refresh(const struct worker *worker)
{
    return worker->refreshes != worker->pool->refreshes;
}

static void refresh(struct worker *worker)
{
    struct pool *pool = worker->pool;
    worker->refreshes = pool->refreshes;
    pool_publish(pool);
    if (pool->hooks.thread_refresh)
        pool->hooks.thread_refresh(pool->hooks.context, worker->state);
    pool_lock(pool);
}

static bool only_inbox_has_tasks(const struct pool *pool)
{
    return pool->inbox_open && !pool->queue.line.tasks;
}

static bool may_go_on(const struct worker *worker)
{
    const struct pool *pool = worker->pool;
    return pool->state.threads <= pool->state.settings.max && !pool->gate_closed &&
           !needs_refresh(worker);
}

/* A thread that ran tasks as fast as they came would fetch them one by one from the submitter's
 * cache, which slows both. So it lets a few gather. */
static bool take_from_inbox(struct worker *worker, union pool_note *next)
{
    struct pool *pool = worker->pool;
    int64_t now_ns = clock_now_ns();
    if (now_ns < worker->next_refill_ns) {
        pool_release(&pool->lock);
        now_ns = pool_spin_until(worker->next_refill_ns);
        pool_acquire(&pool->lock);
    }
    worker->next_refill_ns = now_ns + REFILL_EVERY_NS;
    if (!only_inbox_has_tasks(pool) || !may_go_on(worker))
        return false;
    worker->window = pool_inbox_window(&pool->inbox);
    return pool_inbox_take(&pool->inbox, worker->window, next);
}

/* After a task: takes the next from the queue, or counts the thread as free. It leaves handed
 * tasks alone, since another thread can start them while this one is in `done`. */
static bool follow_on(struct worker *worker, union pool_note *next)
{
    struct pool *pool = worker->pool;
    if (only_inbox_has_tasks(pool) && take_from_inbox(worker, next))
        return true;
    if (pool_queued(&pool->state) == 0 || !may_go_on(worker))
        pool_close_inbox(pool);
    if (pool_queued(&pool->state) > 0 && may_go_on(worker)) {
        next->task = pool_dequeue(pool, pool_head(pool));
        return true;
    }
    if (pool->state.threads > pool->state.settings.max)
        retire(worker);
    pool->state.active--;
    pool_dispatch(pool);
    return false;
}

static inline bool take_next(struct worker *worker, union pool_note *next)
{
    struct pool *pool = worker->pool;
    if (pool_inbox_take(&pool->inbox, worker->window, next))
        return true;
    pool_acquire_in_turn(&pool->lock);
    bool taken = follow_on(worker, next);
    pool_publish(pool);
    return taken;
}

static void run_tasks(struct worker *worker)
{
    struct pool *pool = worker->pool;
    const struct pool_hooks *hooks = &pool->hooks;
    union pool_note note = {.task = pool->handed};
    DL_DELETE(pool->handed, note.task);
    pool_publish(pool);
    uint64_t notes = 0;
    for (bool taken = true; taken;) {
        struct pool_task *task = note.task;
        notes += !task;
        if (task)
            hooks->run(hooks->context, worker->state, task);
        else
            hooks->notes.run(hooks->context, worker->state, &note);
        taken = take_next(worker, &note);
        if (task && hooks->done)
            hooks->done(hooks->context, task);
    }
    /* A stream often dries up only because this thread took its submitter's processor. */
    if (notes >= STREAM_NOTES)
        sched_yield();
    pool_acquire(&pool->lock);
}

static void wait_or_retire(struct worker *worker, int64_t *idle_since_ns)
{
    struct pool *pool = worker->pool;
    int64_t now_ns = clock_now_ns();
    *idle_since_ns = MIN(*idle_since_ns, now_ns);
    int64_t leaving_ns = pool_leaving_time(&pool->state, *idle_since_ns);
    bool drained = pool->phase != POOL_OPEN && pool_queued(&pool->state) == 0;
    if (drained || leaving_ns <= now_ns)
        retire(worker);
    else
        pool_idle(pool, leaving_ns);
}

static void serve(struct worker *worker)
{
    int64_t idle_since_ns = NEVER;
    while (!worker->retired) {
        if (needs_refresh(worker)) {
            refresh(worker);
        } else if (worker->pool->handed) {
            run_tasks(worker);
            idle_since_ns = NEVER;
        } else {
            wait_or_retire(worker, &idle_since_ns);
        }
    }
}

/* Each thread joins the one that left before it, so joining the last waits for them all. */
static void depart(struct pool *pool)
{
    pool_lock(pool);
    bool has_predecessor = pool->has_departed;
    pthread_t predecessor = pool->departed;
    pool->has_departed = true;
    pool->departed = pthread_self();
    pool->alive--;
    pool_publish(pool);
    if (has_predecessor)
        pthread_join(predecessor, NULL);
}

static void *thread_main(void *argument)
{
    struct pool *pool = argument;
    pthread_setname_np(pthread_self(), pool->name);
    pool_lock(pool);
    struct worker worker = {.pool = pool, .refreshes = pool->refreshes};
    pool_release(&pool->lock);
    if (pool->hooks.thread_start)
        worker.state = pool->hooks.thread_start(pool->hooks.context);

    pool_lock(pool);
    serve(&worker);
    pool_publish(pool);

    if (pool->hooks.thread_stop)
        pool->hooks.thread_stop(pool->hooks.context, worker.state);
    depart(pool);
    return NULL;
}

bool pool_spawn(struct pool *pool)
{
    pthread_t thread;
    pool->spawn_failed = thread_create(&thread, thread_main, pool) != 0;
    if (pool->spawn_failed)
        return false;
    pool->alive++;
    pool->state.threads++;
    pool->largest = MAX(pool->largest, pool->state.threads);
    return true;
}
