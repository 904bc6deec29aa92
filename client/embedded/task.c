/* Running a task, what it may ask meanwhile, and its end. */
#include "client/embedded/internal.h"

#include <stdlib.h>
#include <utlist.h>

#define ENDING_SUCCEEDED ((struct ending){EXECUTOR_OK, NULL})
#define ENDING_FAILED ((struct ending){EXECUTOR_FAILED, "the task's function reported a failure"})
#define ENDING_TIMEOUT ((struct ending){EXECUTOR_FAILED, "the task ran longer than timeout"})

static bool is_cancelled(const struct task *task)
{
    return task->future && task->future->cancelled;
}

static inline void conclude(struct task *task, struct ending ending, struct tally *tally)
{
    enum executor_code outcome =
        task->future ? future_decide(task->future, ending) : ending.outcome;
    tally_outcome(tally, outcome);
    if (task->done)
        task->done(task->argument, outcome);
    if (task->release)
        task->release(task->argument);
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

/* One run of a task's function. */
struct attempt {
    struct frame frame;
    struct tally *tally;
    uint32_t weight;  /* 0 unless its run is timed */
    int64_t start_ns; /* from the coarse clock, unless it is timed or has a limit */
    int64_t queue_timeout_ns;
};

static void begin(struct attempt *attempt, struct worker *worker)
{
    executor_pool *pool = attempt->frame.pool;
    int64_t timeout_ns = pool->timeout_ns, deadline_ns = attempt->frame.task->deadline_ns;
    attempt->queue_timeout_ns = pool->queue_timeout_ns;
    attempt->tally = worker ? &worker->tally : &pool->tally;
    attempt->start_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
    attempt->weight = worker ? sampler_weight(&worker->sampler, pool, attempt->start_ns) : 1;
    if (attempt->weight || attempt->frame.task->wait_weight ||
        MIN(MIN(timeout_ns, deadline_ns), attempt->queue_timeout_ns) != NEVER)
        attempt->start_ns = clock_now_ns();
    attempt->frame.budget_end_ns = MIN(deadline_ns, clock_add(attempt->start_ns, timeout_ns));
}

static struct ending call_function(struct attempt *attempt)
{
    struct frame *frame = &attempt->frame;
    struct task *task = frame->task;
    current_frame = frame;
    int result = task->run(task->argument);
    current_frame = frame->outer;

    int64_t end_ns = attempt->weight || frame->budget_end_ns != NEVER ? clock_now_ns() : 0;
    if (attempt->weight)
        tally_time(attempt->tally, &attempt->tally->run_time, end_ns - attempt->start_ns,
                   attempt->weight);
    if (frame->saw_stop)
        return ENDING_STOPPED;
    if (end_ns >= frame->budget_end_ns)
        return frame->budget_end_ns == task->deadline_ns ? ENDING_DEADLINE : ENDING_TIMEOUT;
    return result == 0 ? ENDING_SUCCEEDED : ENDING_FAILED;
}

static struct ending run_unless_late(struct attempt *attempt)
{
    const struct task *task = attempt->frame.task;
    int64_t waited_ns = attempt->start_ns - task->queued.ready_ns;
    if (is_cancelled(task))
        return ENDING_CANCELLED;
    if (attempt->start_ns >= task->deadline_ns)
        return ENDING_DEADLINE;
    if (waited_ns >= attempt->queue_timeout_ns)
        return ENDING_QUEUE_TIMEOUT;
    if (task->wait_weight)
        tally_time(attempt->tally, &attempt->tally->queue_wait, waited_ns, task->wait_weight);
    return call_function(attempt);
}

static void show_busy(struct worker *worker, const struct task *task, int64_t since_ns)
{
    if (!worker)
        return;
    atomic_store_explicit(&worker->busy_since_ns, since_ns, memory_order_relaxed);
    if (task->future)
        atomic_store_explicit(&task->future->runner, since_ns ? worker : NULL,
                              memory_order_release);
}

void task_run(executor_pool *pool, struct task *task, struct worker *worker)
{
    struct attempt attempt = {.frame = {.pool = pool, .outer = current_frame, .task = task}};
    timers_remove_deadline(pool, task);
    begin(&attempt, worker);
    show_busy(worker, task, attempt.start_ns);
    conclude(task, run_unless_late(&attempt), attempt.tally);
    show_busy(worker, task, 0);
}

static struct frame *task_frame(void)
{
    return current_frame && current_frame->task ? current_frame : NULL;
}

bool executor_should_stop(void)
{
    struct frame *frame = task_frame();
    if (!frame)
        return false;
    frame->saw_stop = frame->pool->stopped;
    return frame->saw_stop || is_cancelled(frame->task) || executor_budget_ms() == 0;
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
    executor_future *future = frame ? frame->task->future : NULL;
    if (future && message) {
        free(future->message);
        future->message = strdup(message);
    }
    return EXECUTOR_FAILED;
}
