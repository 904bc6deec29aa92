/* Running a task, what it may ask meanwhile, and its end. */
#include "client/embedded/internal.h"

#include <stdlib.h>
#include <utlist.h>

#define ENDING_SUCCEEDED ((struct ending){EXECUTOR_OK, NULL})
#define ENDING_FAILED ((struct ending){EXECUTOR_FAILED, "the task's function reported a failure"})
#define ENDING_TIMEOUT ((struct ending){EXECUTOR_FAILED, "the task ran longer than timeout"})

static bool is_cancelled(const executor_future *future)
{
    return future && future->cancelled;
}

static inline void call_callbacks(const struct work *work, enum executor_code outcome)
{
    if (work->done)
        work->done(work->argument, outcome);
    if (work->release)
        work->release(work->argument);
}

static void conclude(struct task *task, struct ending ending, struct tally *tally)
{
    enum executor_code outcome =
        task->future ? future_decide(task->future, ending) : ending.outcome;
    tally_count(tally, tally_of_outcome(outcome));
    call_callbacks(&task->work, outcome);
}

void task_complete(executor_pool *pool, struct task *task)
{
    executor_future *future = task->future;
    task_free(pool, task);
    if (future)
        future_complete(future);
}

void task_abandon(executor_pool *pool, struct task *task, struct ending ending)
{
    timers_remove_deadline(pool, task);
    conclude(task, ending, &pool->tally);
    task_complete(pool, task);
}

void task_abandon_all(executor_pool *pool, struct pool_task *list, struct ending ending)
{
    struct pool_task *queued, *following;
    DL_FOREACH_SAFE(list, queued, following)
        task_abandon(pool, CONTAINER_OF(queued, struct task, queued), ending);
}

static inline struct ending call_function(struct frame *frame, const struct work *work,
                                          executor_future *future, int64_t budget_end_ns)
{
    frame->running = true;
    frame->saw_stop = false;
    frame->future = future;
    frame->budget_end_ns = budget_end_ns;
    int result = work->run(work->argument);
    frame->running = false;
    if (frame->saw_stop)
        return ENDING_STOPPED;
    return result == 0 ? ENDING_SUCCEEDED : ENDING_FAILED;
}

/* For a task that has a limit or is timed. `weight` is 0 unless its run is timed. */
static struct ending run_by_the_clock(struct frame *frame, struct task *task, struct tally *tally,
                                      uint32_t weight)
{
    executor_pool *pool = frame->pool;
    timers_remove_deadline(pool, task);
    int64_t start_ns = clock_now_ns(), deadline_ns = task->deadline_ns;
    int64_t waited_ns = start_ns - task->queued.ready_ns;
    if (is_cancelled(task->future))
        return ENDING_CANCELLED;
    if (start_ns >= deadline_ns)
        return ENDING_DEADLINE;
    if (waited_ns >= pool->queue_timeout_ns)
        return ENDING_QUEUE_TIMEOUT;
    if (task->work.wait_weight)
        tally_time(tally, &tally->queue_wait, waited_ns, task->work.wait_weight);

    int64_t budget_end_ns = MIN(deadline_ns, clock_add(start_ns, pool->timeout_ns));
    struct ending ending = call_function(frame, &task->work, task->future, budget_end_ns);
    int64_t end_ns = weight || budget_end_ns != NEVER ? clock_now_ns() : 0;
    if (weight)
        tally_time(tally, &tally->run_time, end_ns - start_ns, weight);
    if (frame->saw_stop || end_ns < budget_end_ns)
        return ending;
    return budget_end_ns == deadline_ns ? ENDING_DEADLINE : ENDING_TIMEOUT;
}

/* Returns the weight of the task's run time. */
static inline uint32_t show_busy(struct worker *worker)
{
    int64_t tick_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
    atomic_store_explicit(&worker->busy_since_ns, tick_ns, memory_order_relaxed);
    return sampler_weight(&worker->sampler, worker->frame.pool, tick_ns);
}

static inline void show_free(struct worker *worker)
{
    atomic_store_explicit(&worker->busy_since_ns, 0, memory_order_relaxed);
}

static inline bool needs_clock(const executor_pool *pool, const struct work *work, uint32_t weight)
{
    return weight || work->wait_weight || pool->limited;
}

static void show_runner(const struct task *task, struct worker *worker)
{
    if (task->future)
        atomic_store_explicit(&task->future->runner, worker, memory_order_release);
}

static void run_record(struct worker *worker, struct task *task, uint32_t weight)
{
    struct frame *frame = &worker->frame;
    show_runner(task, worker);
    bool careful = needs_clock(frame->pool, &task->work, weight) || task->deadline_ns != NEVER ||
                   is_cancelled(task->future);
    conclude(task,
             careful ? run_by_the_clock(frame, task, &worker->tally, weight)
                     : call_function(frame, &task->work, task->future, NEVER),
             &worker->tally);
    show_runner(task, NULL);
}

void task_run_on_worker(UNUSED void *context, void *thread, struct pool_task *queued)
{
    if (queued->ahead)
        task_prefetch(CONTAINER_OF(queued->ahead, struct task, queued));
    run_record(thread, CONTAINER_OF(queued, struct task, queued), show_busy(thread));
    show_free(thread);
}

void task_run_note(void *context, void *thread, const union pool_note *note)
{
    struct worker *worker = thread;
    const struct work *work = (const struct work *)note->owner;
    uint32_t weight = show_busy(worker);
    if (needs_clock(context, work, weight)) {
        struct task task;
        task_from_note(&task, note);
        run_record(worker, &task, weight);
    } else {
        enum executor_code outcome = call_function(&worker->frame, work, NULL, NEVER).outcome;
        tally_count_own(&worker->tally, tally_of_outcome(outcome));
        call_callbacks(work, outcome);
    }
    show_free(worker);
}

void task_run_in_caller(struct frame *visit, struct task *task)
{
    struct tally *tally = &visit->pool->tally;
    conclude(task, run_by_the_clock(visit, task, tally, 1), tally);
}

static struct frame *task_frame(void)
{
    return current_frame && current_frame->running ? current_frame : NULL;
}

bool executor_should_stop(void)
{
    struct frame *frame = task_frame();
    if (!frame)
        return false;
    frame->saw_stop = frame->pool->stopped;
    return frame->saw_stop || is_cancelled(frame->future) || executor_budget_ms() == 0;
}

int64_t executor_budget_ms(void)
{
    const struct frame *frame = task_frame();
    if (!frame || frame->budget_end_ns == NEVER)
        return EXECUTOR_FOREVER;
    int64_t left_ns = frame->budget_end_ns - clock_now_ns();
    return left_ns > 0 ? (left_ns - 1) / MILLISECOND + 1 : 0;
}

int executor_fail(const char *message)
{
    const struct frame *frame = task_frame();
    executor_future *future = frame ? frame->future : NULL;
    if (future && message) {
        free(future->message);
        future->message = strdup(message);
    }
    return EXECUTOR_FAILED;
}
