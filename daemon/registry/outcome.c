/* Turns an attempt's verdict into the task's next state. */
#include "daemon/registry/outcome.h"

#include "daemon/registry/crew.h"
#include "daemon/registry/health.h"
#include "daemon/registry/parents.h"
#include "daemon/registry/scheduler.h"

#define LONGEST_ERROR (16 * KIB)
#define EXPIRED_WHILE_RUNNING "its deadline passed while it ran"

static void leave_state(struct task *task, enum task_state state)
{
    struct task_record *record = &task->record;
    blob_unref(task->shown.output);
    task->shown = (struct task_shown){record->state, record->finished_ms, blob_ref(record->output)};
    record->state = state;
}

void task_end(struct task *task, enum task_state state, struct blob *output)
{
    leave_state(task, state);
    task->record.finished_ms = registry_now_ms(task->executor->registry);
    blob_replace(&task->record.output, output);
    task_settle(task);
}

void task_expire(struct task *task)
{
    const char *cause = task_deadline_ns(task) <= task->start_by_ns
                            ? "its deadline passed"
                            : "it waited longer than queue_timeout";
    struct blob *last_error = task->record.output;
    task_end(task, TASK_EXPIRED,
             blob_printf("%s%s%s", cause, last_error ? "; last error: " : "",
                         last_error ? last_error->data : ""));
}

void task_show_as_expired(struct task *task)
{
    if (!task_is_running(task) || task->record.cancelling)
        return;
    task->overdue = true;
    task->record.finished_ms = registry_now_ms(task->executor->registry);
    blob_replace(&task->record.output, blob_printf(EXPIRED_WHILE_RUNNING));
    struct task_view view = task_view(task);
    waits_notify(&view);
}

void task_cancel(struct task *task, const char *reason)
{
    task_end(task, TASK_CANCELLED, blob_printf("%s", reason));
}

void task_cancel_attempt(struct task *task)
{
    task->record.cancelling = true;
    attempt_stop(task->executor->crew->handler, &task->attempt, STOP_GENTLY);
}

/* The attempt does not count, and the task gets another. */
static void put_back(struct task *task)
{
    task->record.state = TASK_QUEUED;
    if (task->durable)
        feed_place(task);
    else if (task->executor->registry->phase >= REGISTRY_KILLING)
        task_cancel(task, CANCELLED_BY_STOP);
    else
        task_enqueue(task);
}

static bool may_retry(const struct task *task, int64_t wait_ns)
{
    const struct settings *settings = &task->executor->settings;
    const struct registry *registry = task->executor->registry;
    if (settings->retry.attempts != RETRY_FOREVER &&
        task->record.attempts >= settings->retry.attempts)
        return false;
    if (task->durable)
        return true;
    return settings->retry_stated && registry->phase < REGISTRY_KILLING &&
           clock_add(loop_now(registry->loop), wait_ns) <= registry->drain_end_ns;
}

static void fail(struct task *task, bool for_good)
{
    struct executor *executor = task->executor;
    struct task_record *record = &task->record;
    int64_t wait_ns = MAX(backoff_ns(&executor->settings.retry, record->attempts, drand48()),
                          task->attempt.retry_after_ns);
    bool retry = !for_good && may_retry(task, wait_ns);
    struct slice error = blob_slice(record->output);
    log_limited(&executor->failure_log, "%s: task %ju failed %s attempt %u: %.*s", executor->name,
                (uintmax_t)record->id, retry ? "and will be retried, in" : "for good, in",
                record->attempts, QUOTED(error));
    failing_note(task);
    if (!retry) {
        task_end(task, TASK_FAILED, blob_ref(record->output));
        return;
    }
    leave_state(task, TASK_DELAYED);
    record->due_ms = registry_ms_after(executor->registry, wait_ns);
    task_settle(task);
}

static void keep_error(struct task *task, struct blob *error)
{
    if (error && error->size > LONGEST_ERROR)
        blob_replace(&error, blob_new(error->data, LONGEST_ERROR));
    if (!error || error->size == 0)
        blob_replace(&error, blob_printf("the handler gave no reason"));
    blob_replace(&task->record.output, error);
}

static enum verdict verdict_of(const struct task *task)
{
    enum verdict verdict = task->attempt.verdict;
    /* A command starts afresh each time, so one that cannot start is a failure like any other. */
    if (verdict == VERDICT_UNAVAILABLE && task->executor->crew->kind == HANDLER_COMMAND)
        verdict = task->attempt.lost_supervisor ? VERDICT_STOPPED : VERDICT_RETRY;
    /* Whatever the kill at the end of a stop looked like to the handler. */
    if (verdict == VERDICT_RETRY && task->executor->registry->phase >= REGISTRY_KILLING)
        return VERDICT_STOPPED;
    return verdict;
}

static void judge_failure(struct task *task, enum verdict verdict)
{
    struct executor *executor = task->executor;
    bool late = clock_now_ns() >= task_deadline_ns(task);
    bool expired = late && verdict == VERDICT_TIMED_OUT;
    if (!late) /* A short deadline says nothing about the handler. */
        health_note(executor, verdict, task->record.output);

    if (verdict == VERDICT_UNAVAILABLE || (task->cut_off && task->durable)) {
        put_back(task);
        return;
    }
    if (task->probe && !expired && verdict != VERDICT_FAILED) {
        task->record.state = TASK_QUEUED;
        if (executor->breaker.open && executor->registry->phase == REGISTRY_OPEN &&
            executor_is_hosted(executor))
            task_park(task, PLACE_PROBED);
        else
            put_back(task);
        return;
    }
    task->record.attempts++;
    if (expired)
        task_end(task, TASK_EXPIRED, blob_printf(EXPIRED_WHILE_RUNNING));
    else
        fail(task, verdict == VERDICT_FAILED);
}

static void judge(struct task *task)
{
    enum verdict verdict = verdict_of(task);
    struct blob *output = task->attempt.output;
    if (task->overdue) {
        blob_unref(output);
        task->record.attempts++;
        task_end(task, TASK_EXPIRED, blob_ref(task->record.output));
    } else if (task->record.cancelling) {
        blob_unref(output);
        task->record.attempts++;
        task_cancel(task, CANCELLED_ON_REQUEST);
    } else if (verdict == VERDICT_SUCCEEDED) {
        health_note(task->executor, verdict, NULL);
        failing_clear(&task->executor->failing);
        task->record.attempts++;
        task_end(task, TASK_SUCCEEDED, output);
    } else if (verdict == VERDICT_STOPPED) {
        blob_unref(output);
        put_back(task);
    } else {
        keep_error(task, output);
        judge_failure(task, verdict);
    }
}

void task_attempt_finished(struct loop_call *call)
{
    struct task *task = CONTAINER_OF(call, struct task, finished);
    struct executor *executor = task->executor;
    int64_t started_ns = atomic_load(&task->started_ns);
    task->place = PLACE_NONE;
    task->slot.urgent = false;
    parent_finished(task);
    scheduler_thread_freed(task);

    if (started_ns && task->record.claim)
        claims_note_attempt(executor, task->run_ns);
    /* The store may still take a success. Anything else may be the lease's doing. */
    if (claim_has_ended(task) && !(started_ns && task->attempt.verdict == VERDICT_SUCCEEDED)) {
        blob_unref(task->attempt.output);
        feed_shelve(task);
    } else if (started_ns) {
        histogram_record(&executor->counters.queue_wait, started_ns - task->slot.ready_ns, 1);
        histogram_record(&executor->counters.run_time, task->run_ns, 1);
        task->record.state = TASK_RUNNING;
        task->record.started_ms = registry_ms_of(executor->registry, started_ns);
        if (task->attempt.verdict != VERDICT_UNAVAILABLE)
            task->start_by_ns = NEVER;
        judge(task);
    } else if (task->record.cancelling) {
        task_cancel(task, CANCELLED_ON_REQUEST);
    } else if (atomic_load(&task->attempt.stop) != STOP_NONE || clock_now_ns() < task->expires_ns) {
        put_back(task); /* It was stopped, or skipped just before its lease was extended. */
    } else {
        task_expire(task);
    }
}
