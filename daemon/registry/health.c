#include "daemon/registry/health.h"

/* Failed probes step aside, so that a few bad tasks cannot keep the breaker open. */
#define MOST_PROBED 256

static const struct retry_settings outage_backoff = {
    .backoff_ns = 200 * MILLISECOND,
    .max_backoff_ns = 5 * SECOND,
};

bool health_recall_probed(struct executor *executor)
{
    struct task *task = executor->probed;
    if (!task)
        return false;
    task_withdraw(task);
    if (task->durable)
        feed_place(task);
    else
        task_enqueue(task);
    return true;
}

static void close_breaker(struct executor *executor)
{
    if (executor->breaker.open)
        log_info("%s: the breaker is closed again", executor->name);
    /* First, so that they are in their places when the gate opens. */
    while (health_recall_probed(executor))
        continue;
    executor->breaker = (struct circuit){0};
}

static void count_failure(struct executor *executor, struct blob *error, int64_t now_ns)
{
    const struct breaker_settings *breaker = &executor->settings.breaker;
    if (circuit_fail(&executor->breaker, breaker->failures, breaker->probe_ns, now_ns))
        log_warning("%s: the breaker is open after %u failures in a row, the last: %.*s",
                    executor->name, breaker->failures, QUOTED(blob_slice(error)));
    if (executor->probed_count >= MOST_PROBED)
        health_recall_probed(executor);
}

static void note_outage(struct executor *executor, struct blob *error, int64_t now_ns)
{
    int64_t wait_ns = backoff_ns(&outage_backoff, executor->outage.failures + 1, drand48());
    executor->outage_mended = false;
    blob_replace(&executor->outage_reason, blob_ref(error));
    if (circuit_fail(&executor->outage, 1, wait_ns, now_ns))
        log_warning("%s is degraded, and its tasks wait: %s", executor->name, error->data);
}

/* It keeps the count of failures, since a handler that starts may still take no task. */
static void end_outage(struct executor *executor)
{
    if (executor->outage.open)
        log_info("%s: the handler starts again", executor->name);
    executor->outage.open = false;
}

void health_note_start(void *context, struct blob *error)
{
    struct executor *executor = context;
    if (error)
        note_outage(executor, error, loop_now(executor->registry->loop));
    else
        executor->outage_mended = true;
    executor_touch(executor);
}

int64_t health_tend(struct executor *executor)
{
    if (!executor->outage.open || !executor->outage_mended)
        return NEVER;
    if (executor->outage.next_probe_ns > loop_now(executor->registry->loop))
        return executor->outage.next_probe_ns;
    end_outage(executor);
    return NEVER;
}

void health_note(struct executor *executor, enum verdict verdict, struct blob *error)
{
    int64_t now_ns = loop_now(executor->registry->loop);
    if (verdict == VERDICT_UNAVAILABLE) {
        note_outage(executor, error, now_ns);
        return;
    }
    end_outage(executor);
    executor->outage.failures = 0;
    if (verdict == VERDICT_RETRY || verdict == VERDICT_TIMED_OUT)
        count_failure(executor, error, now_ns);
    else if (verdict == VERDICT_SUCCEEDED || !executor->breaker.open)
        close_breaker(executor);
}

void health_review(struct executor *executor)
{
    struct circuit *breaker = &executor->breaker;
    executor->outage.next_probe_ns = 0;
    if (executor->settings.breaker.failures == 0)
        close_breaker(executor);
    breaker->interval_ns = executor->settings.breaker.probe_ns;
    breaker->next_probe_ns =
        MIN(breaker->next_probe_ns,
            clock_add(loop_now(executor->registry->loop), breaker->interval_ns));
    executor_touch(executor);
}
