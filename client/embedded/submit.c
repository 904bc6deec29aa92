/* Submitting, and what the submitting thread does when the pool is full. */
#include "client/embedded/internal.h"

#include <utlist.h>

#include "client/deadline.h"
#include "client/error.h"

#define ENDING_DISCARDED ((struct ending){EXECUTOR_DISCARDED, "the pool was full"})

/* Reads the exact time only if the task's wait is timed or has a limit. */
static void note_arrival(executor_pool *pool, struct task *task)
{
    static _Thread_local struct sampler sampler;
    int64_t tick_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
    bool limited = pool->patience_ns != NEVER;
    task->wait_weight = sampler_weight(&sampler, pool, tick_ns);
    task->queued.ready_ns = task->wait_weight || limited ? clock_now_ns() : tick_ns;
    task->queued.ages_in_turn = true;
}

static struct task *new_task(executor_pool *pool, const struct executor_job *job, bool with_future)
{
    struct task *task = task_allocate(pool);
    if (!task)
        return NULL;
    task->queued.rank = (struct pool_rank){.priority = pool->by_priority ? job->priority : 0};
    task->queued.bytes = job->bytes;
    note_arrival(pool, task);
    task->run = job->run;
    task->argument = job->argument;
    task->done = job->done;
    task->release = job->release;
    task->deadline_ns = job->deadline_ms ? deadline_after(job->deadline_ms) : NEVER;
    task->future = with_future ? future_new(pool, task) : NULL;
    if (with_future && !task->future) {
        task_free(pool, task);
        return NULL;
    }
    timers_add_deadline(pool, task);
    return task;
}

static void tell_rejected(executor_pool *pool, enum executor_code why, const struct task *task)
{
    if (pool->options.rejected)
        pool->options.rejected(pool->options.context, why, task->argument);
}

static void discard(executor_pool *pool, struct task *task)
{
    tell_rejected(pool, EXECUTOR_DISCARDED, task);
    task_abandon(pool, task, ENDING_DISCARDED);
}

static void discard_evicted(executor_pool *pool, struct pool_task *evicted)
{
    struct frame visit;
    visit_begin(pool, &visit);
    struct pool_task *queued, *following;
    DL_FOREACH_SAFE(evicted, queued, following)
        discard(pool, CONTAINER_OF(queued, struct task, queued));
    visit_end(&visit);
}

static enum executor_code refuse(executor_pool *pool, struct task *task, bool closed)
{
    enum executor_code code = closed ? EXECUTOR_SHUTDOWN : EXECUTOR_BUSY;
    tally_count(&pool->tally, closed ? TALLY_REJECTED_SHUTDOWN : TALLY_REJECTED_CAPACITY);
    timers_remove_deadline(pool, task);
    tell_rejected(pool, code, task);
    executor_future_free(task->future); /* the caller's reference */
    task_complete(pool, task);
    return error_set(code, "the pool %s %s", pool->name,
                     closed ? "is shut down" : "has no free thread and no room in its queue");
}

/* For a task that the inner pool did not take. */
static enum executor_code follow_policy(executor_pool *pool, struct task *task,
                                        enum pool_admission admission, bool patient)
{
    enum executor_code code = EXECUTOR_OK;
    struct frame visit;
    visit_begin(pool, &visit);
    if (admission == POOL_DISCARDED) {
        tally_count(&pool->tally, TALLY_BYPASSED);
        discard(pool, task);
    } else if (admission == POOL_RUN_IN_CALLER && patient) {
        tally_count(&pool->tally, TALLY_BYPASSED);
        tally_count(&pool->tally, TALLY_CALLER_RUNS);
        task_run(pool, task, NULL);
        task_complete(pool, task);
    } else {
        code = refuse(pool, task, admission == POOL_CLOSED);
    }
    visit_end(&visit);
    return code;
}

static enum executor_code check_job(const struct executor_job *job)
{
    if (!job || !job->run)
        return error_set(EXECUTOR_INVALID, "the job has no function to run");
    if (job->deadline_ms < 0)
        return error_set(EXECUTOR_INVALID, "the job's deadline is negative");
    return EXECUTOR_OK;
}

static enum executor_code submit(executor_pool *pool, const struct executor_job *job,
                                 executor_future **future, bool patient)
{
    enum executor_code code = instance_check(pool) ?: check_job(job);
    if (code)
        return code;
    struct task *task = new_task(pool, job, future != NULL);
    if (!task)
        return error_no_memory();
    /* Read first: an accepted task may be gone at once. */
    executor_future *made = task->future;
    int64_t ready_ns = task->queued.ready_ns, deadline_ns = task->deadline_ns;

    struct pool_task *evicted;
    enum pool_admission admission = pool_submit(pool->inner, &task->queued, patient, &evicted);
    if (admission == POOL_QUEUED)
        timers_arm(pool, MIN(deadline_ns, clock_add(ready_ns, pool->patience_ns)));
    else if (admission != POOL_STARTED)
        code = follow_policy(pool, task, admission, patient);
    if (evicted)
        discard_evicted(pool, evicted);
    if (future && !code)
        *future = made;
    return code;
}

enum executor_code executor_pool_submit(executor_pool *pool, const struct executor_job *job,
                                        executor_future **future)
{
    return submit(pool, job, future, !on_keeper);
}

enum executor_code executor_pool_try_submit(executor_pool *pool, const struct executor_job *job,
                                            executor_future **future)
{
    return submit(pool, job, future, false);
}
