/* A hosted and an embedded executor's figures, in one form. */
#include "daemon/observe/observe.h"
#include "daemon/registry/crew.h"
#include "daemon/registry/instances.h"

static void add_hosted(const struct executor *executor, struct figures *figures)
{
    const struct executor_counters *counters = &executor->counters;
    int64_t oldest_ns = observed_oldest_stored_ns(executor);
    if (executor->crew) {
        struct pool_figures pool = pool_figures(executor->crew->pool);
        figures->threads = pool.threads;
        figures->active = pool.active;
        figures->queued = pool.queued + executor->behind_key_count + executor->probed_count;
        /* First in, first out has its oldest in memory, where the figure is fresher. */
        bool has_oldest = executor->settings.pool.order == POOL_FIFO && pool.queued_stored > 0;
        oldest_ns = has_oldest ? pool.oldest_ready_ns : MIN(oldest_ns, pool.oldest_ready_ns);
    }
    figures->oldest_wait_ns = MAX(loop_now(executor->registry->loop) - oldest_ns, 0);
    figures->waiting_on_own = executor->waiting_parents;
    figures->submitted = counters->submitted;
    figures->succeeded = counters->ended[TASK_SUCCEEDED];
    figures->failed = counters->ended[TASK_FAILED];
    figures->cancelled = counters->ended[TASK_CANCELLED];
    figures->discarded = counters->ended[TASK_DISCARDED];
    figures->expired = counters->ended[TASK_EXPIRED];
    figures->rejected_capacity =
        counters->rejected - counters->rejected_shutdown - counters->rejected_disk;
    figures->rejected_shutdown = counters->rejected_shutdown;
    figures->caller_runs = counters->caller_runs;
    figures->deadlocks = counters->deadlocks;
    figures->queue_wait = counters->queue_wait;
    figures->run_time = counters->run_time;
}

void executor_figures(const struct executor *executor, struct figures *figures)
{
    memset(figures, 0, offsetof(struct figures, busy));
    add_hosted(executor, figures);
    if (executor->departed)
        figures_add(figures, executor->departed);
    for (const struct instance *each = executor->instances; each; each = each->next)
        figures_add(figures, &each->figures);
}

uint64_t executor_ready_on_disk(const struct executor *executor)
{
    /* The count includes what other hosts run, which is all of it if a claim came back short. */
    bool all_claimed = executor->registry->fleet && !executor->claims.more;
    return all_claimed ? 0 : executor_unloaded(executor);
}

uint64_t executor_lacking_threads(const struct executor *executor)
{
    if (!executor->crew || executor->pause.active || executor->breaker.open ||
        executor->outage.open)
        return 0;
    struct pool_figures pool = pool_figures(executor->crew->pool);
    /* Behind the gate, a thread to spare means that they wait for a rate or a resource. */
    if (executor->gated && pool.active < MAX(executor->settings.pool.core, 1))
        return 0;
    return pool.queued + executor_ready_on_disk(executor);
}
