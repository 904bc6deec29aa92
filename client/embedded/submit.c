/* Submitting, and what the submitting thread does when the pool is full. */
#include "client/embedded/internal.h"

#include <utlist.h>

#include "client/deadline.h"
#include "client/error.h"

#define ENDING_DISCARDED ((struct ending){EXECUTOR_DISCARDED, "the pool was full"})

static inline int32_t priority_of(const executor_pool *pool, const struct executor_job *job)
{
    return job->priority && pool->by_priority ? job->priority : 0;
}

/* Reads the exact time only if the task's wait is timed or has a limit. */
static inline void write_note(executor_pool *pool, const struct executor_job *job,
                              union pool_note *note)
{
    static _Thread_local struct sampler sampler;
    int64_t tick_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
    uint32_t weight = sampler_weight(&sampler, pool, tick_ns);
    note->task = NULL;
    note->bytes = job->bytes;
    note->ready_ns = weight || pool->patience_ns != NEVER ? clock_now_ns() : tick_ns;
    *(struct work *)note->owner =
        (struct work){job->run, job->argument, job->done, job->release, weight};
}

static struct task *new_task(executor_pool *pool, const struct executor_job *job,
                             const union pool_note *note, bool with_future)
{
    struct task *task = task_allocate(pool);
    if (!task)
        return NULL;
    task_from_note(task, note);
    if (with_future && !(task->future = future_new(pool, task))) {
        task_free(pool, task);
        return NULL;
    }
    task->queued.rank = (struct pool_rank){.priority = priority_of(pool, job)};
    task->queued.ages_in_turn = true;
    task->deadline_ns = job->deadline_ms ? deadline_after(job->deadline_ms) : NEVER;
    timers_add_deadline(pool, task);
    return task;
}

static void tell_rejected(executor_pool *pool, enum executor_code why, const struct task *task)
{
    if (pool->options.rejected)
        pool->options.rejected(pool->options.context, why, task->work.argument);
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
        task_run_in_caller(&visit, task);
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

static inline void watch_queued(executor_pool *pool, const union pool_note *note,
                                int64_t deadline_ns)
{
    timers_arm(pool, MIN(deadline_ns, clock_add(note->ready_ns, pool->patience_ns)));
}

static __attribute__((noinline)) enum executor_code
submit_record(executor_pool *pool, const struct executor_job *job, union pool_note *note,
              executor_future **future, bool patient)
{
    struct task *task = new_task(pool, job, note, future != NULL);
    if (!task)
        return error_no_memory();
    /* Read first: an accepted task may be gone at once. */
    executor_future *made = task->future;
    int64_t deadline_ns = task->deadline_ns;

    enum executor_code code = EXECUTOR_OK;
    struct pool_task *evicted = NULL;
    note->task = &task->queued;
    enum pool_admission admission =
        task->queued.rank.priority == 0 && pool_append(pool->inner, note)
            ? POOL_QUEUED
            : pool_submit(pool->inner, note->task, patient, &evicted);
    if (admission == POOL_QUEUED)
        watch_queued(pool, note, deadline_ns);
    else if (admission != POOL_STARTED)
        code = follow_policy(pool, task, admission, patient);
    if (evicted)
        discard_evicted(pool, evicted);
    if (future && !code)
        *future = made;
    return code;
}

static inline __attribute__((always_inline)) enum executor_code
submit(executor_pool *pool, const struct executor_job *job, executor_future **future, bool patient)
{
    enum executor_code code = instance_check(pool) ?: check_job(job);
    if (code)
        return code;
    union pool_note note;
    write_note(pool, job, &note);
    if (future || job->deadline_ms || priority_of(pool, job) || !pool_append(pool->inner, &note))
        return submit_record(pool, job, &note, future, patient && !on_keeper);
    watch_queued(pool, &note, NEVER);
    return EXECUTOR_OK;
}

enum executor_code executor_pool_submit(executor_pool *pool, const struct executor_job *job,
                                        executor_future **future)
{
    return submit(pool, job, future, true);
}

enum executor_code executor_pool_try_submit(executor_pool *pool, const struct executor_job *job,
                                            executor_future **future)
{
    return submit(pool, job, future, false);
}
