/* A pool's threads, and the figures that are gathered from them. */
#include "client/embedded/internal.h"

#include <unistd.h>
#include <utlist.h>

static _Thread_local struct worker self;

struct worker *workers_self(const executor_pool *pool)
{
    return self.frame.pool == pool ? &self : NULL;
}

static void *start_thread(void *context)
{
    executor_pool *pool = context;
    self.frame.pool = pool;
    self.id = gettid();
    pthread_mutex_init(&self.tally.lock, NULL);
    current_frame = &self.frame;
    pthread_mutex_lock(&pool->lock);
    DL_APPEND(pool->workers, &self);
    pthread_mutex_unlock(&pool->lock);
    if (pool->options.thread_start)
        pool->options.thread_start(pool->options.context);
    return &self;
}

static void stop_thread(void *context, void *thread)
{
    executor_pool *pool = context;
    struct worker *worker = thread;
    if (pool->options.thread_stop)
        pool->options.thread_stop(pool->options.context);
    pthread_mutex_lock(&pool->lock);
    DL_DELETE(pool->workers, worker);
    tally_merge(&pool->tally, &worker->tally);
    pthread_mutex_unlock(&pool->lock);
}

static void complete(void *context, struct pool_task *queued)
{
    task_complete(context, CONTAINER_OF(queued, struct task, queued));
}

static uint64_t reserve_records(void *context, uint64_t notes)
{
    executor_pool *pool = context;
    return spares_reserve(&pool->spares, notes);
}

static struct pool_task *record_note(void *context, const union pool_note *note)
{
    executor_pool *pool = context;
    struct task *task = spares_draw(&pool->spares);
    task_from_note(task, note);
    return &task->queued;
}

struct pool_hooks workers_hooks(executor_pool *pool)
{
    return (struct pool_hooks){.context = pool,
                               .thread_start = start_thread,
                               .run = task_run_on_worker,
                               .done = complete,
                               .thread_stop = stop_thread,
                               .notes = {task_run_note, reserve_records, record_note}};
}

/* Past the limit, keeps the threads whose tasks have run longest. */
static void add_busy_thread(struct figures *figures, struct busy_thread thread)
{
    if (figures->busy_count < FIGURES_MOST_BUSY) {
        figures->busy[figures->busy_count++] = thread;
        return;
    }
    struct busy_thread *shortest = figures->busy;
    for (size_t i = 1; i < FIGURES_MOST_BUSY; i++)
        if (figures->busy[i].run_ns < shortest->run_ns)
            shortest = &figures->busy[i];
    if (thread.run_ns > shortest->run_ns)
        *shortest = thread;
}

void workers_gather(executor_pool *pool, struct figures *figures)
{
    *figures = (struct figures){0};
    int64_t now_ns = clock_now_ns();
    pthread_mutex_lock(&pool->lock);
    struct worker *worker;
    DL_FOREACH(pool->workers, worker) {
        tally_add_to_figures(&worker->tally, figures);
        int64_t since_ns = worker->busy_since_ns;
        if (since_ns)
            add_busy_thread(figures, (struct busy_thread){worker->id, MAX(now_ns - since_ns, 0)});
    }
    tally_add_to_figures(&pool->tally, figures);
    figures->waiting_on_own = pool->waiting_workers;
    pthread_mutex_unlock(&pool->lock);

    /* Read last, so that no task has ended without having been submitted. */
    struct pool_figures inner = pool_figures(pool->inner);
    figures->submitted += inner.last_sequence;
    figures->threads = inner.threads;
    figures->active = inner.active;
    figures->queued = inner.queued;
    figures->oldest_wait_ns = (uint64_t)MAX(now_ns - inner.oldest_ready_ns, 0);
}
