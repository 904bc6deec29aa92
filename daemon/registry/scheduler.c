#include "daemon/registry/scheduler.h"

#include "daemon/registry/crew.h"
#include "daemon/registry/health.h"
#include "daemon/registry/parents.h"

static void close_gate(struct executor *executor, bool closed)
{
    if (executor->crew && closed != executor->gated)
        pool_set_gate(executor->crew->pool, executor->gated = closed);
}

void scheduler_set_uses(struct executor *executor, char *const *names)
{
    close_gate(executor, true);
    resources_set_uses(executor, names);
    loop_defer(executor->registry->loop, &executor->registry->share);
}

static bool needs_gate(const struct executor *executor)
{
    bool mixed = !executor->settings.durable || executor->transient_count > 0;
    /* Even a closed breaker, or threads would run on before the loop has counted the failures. */
    return executor->pause.active || executor->settings.rate.starts || executor->uses[0] ||
           executor->settings.breaker.failures || executor->outage.open ||
           (mixed && feed_has_more(executor));
}

void scheduler_set_gate(struct executor *executor)
{
    close_gate(executor, needs_gate(executor));
}

void scheduler_close_gate_if_needed(struct executor *executor)
{
    close_gate(executor, executor->gated || needs_gate(executor));
}

bool scheduler_has_started(const struct task *task)
{
    return task->place == PLACE_POOL && !pool_is_queued(task->executor->crew->pool, &task->slot);
}

void scheduler_report_outside(struct executor *executor)
{
    uint64_t eligible = feed_has_more(executor) ? executor_unloaded(executor) : 0;
    pool_set_outside(executor->crew->pool, (struct pool_outside){
                                               .reserved = executor->parked_count,
                                               .reserved_bytes = executor->parked_bytes,
                                               .eligible = eligible,
                                           });
}

int64_t scheduler_earliest_start_ns(const struct executor *executor)
{
    if (executor->pause.active)
        return NEVER;
    int64_t probe_ns = MAX(circuit_next_ns(&executor->breaker), circuit_next_ns(&executor->outage));
    return MAX(probe_ns, pacer_next_ns(&executor->pacer, &executor->settings.rate));
}

static bool time_allows(const struct executor *executor)
{
    return scheduler_earliest_start_ns(executor) <= loop_now(executor->registry->loop);
}

/* A thread stays taken until the loop has heard how its attempt ended: that may open the breaker.
 */
static bool may_grant(const struct executor *executor)
{
    return executor->granted < executor->settings.pool.max && time_allows(executor);
}

static void charge(struct task *task)
{
    struct executor *executor = task->executor;
    int64_t now_ns = clock_now_ns();
    task->probe = executor->breaker.open;
    task->granted = true;
    executor->granted++;
    pacer_start(&executor->pacer, &executor->settings.rate, now_ns);
    circuit_start(&executor->breaker, now_ns);
    circuit_start(&executor->outage, now_ns);
    resources_take(executor);
    executor_touch(executor);
}

static bool has_candidate(struct executor *executor)
{
    if (!executor->crew || !may_grant(executor))
        return false;
    struct pool_task *head = pool_first(executor->crew->pool);
    if (!head && !feed_has_more(executor) && health_recall_probed(executor))
        head = pool_first(executor->crew->pool);
    return head && !feed_is_ahead_of(executor, head);
}

/* If every busy thread waits for another task, the queue would never fill and the pool never
 * grow. Starts one that is waited for, or else the head, on a new thread. */
static struct pool_task *start_for_parents(struct executor *executor)
{
    struct pool *pool = executor->crew->pool;
    if (executor->awaited_count == 0 || executor->waiting_parents == 0 ||
        pool_figures(pool).active > executor->waiting_parents)
        return NULL;
    struct task *child = parents_queued_child(executor);
    return pool_start_now(pool, child ? &child->slot : NULL);
}

static bool grant(struct executor *executor)
{
    struct pool_task *started =
        pool_start_next(executor->crew->pool, loop_now(executor->registry->loop))
            ?: start_for_parents(executor);
    if (started)
        charge(task_of_slot(started));
    return started;
}

static void join_line(struct executor *executor)
{
    struct registry *registry = executor->registry;
    if (!executor->line_prev) {
        executor->in_line_since = registry->grants;
        DL_APPEND2(registry->line, executor, line_prev, line_next);
    }
}

static void leave_line(struct executor *executor)
{
    DL_DELETE2(executor->registry->line, executor, line_prev, line_next);
    executor->line_prev = NULL;
}

/* By slots held and not by starts, or slow tasks would come to hold every slot. */
static int compare_claims(const struct executor *a, const struct executor *b)
{
    if (a->holding != b->holding)
        return a->holding < b->holding ? -1 : 1;
    return (a->in_line_since > b->in_line_since) - (a->in_line_since < b->in_line_since);
}

/* Makes one start, for the executor with the best claim among those that can use it. */
static bool serve_line(struct registry *registry)
{
    resources_clear_earmarks(registry);
    DL_SORT2(registry->line, compare_claims, line_prev, line_next);
    struct executor *executor, *next;
    DL_FOREACH_SAFE2(registry->line, executor, next, line_next) {
        bool wants = executor->gated && executor->holding < executor->settings.pool.max &&
                     has_candidate(executor);
        if (wants && !resources_allow(executor)) {
            resources_earmark_if_starved(executor);
            continue;
        }
        leave_line(executor);
        if (wants && grant(executor)) {
            join_line(executor);
            return true;
        }
    }
    return false;
}

static void share_resources(struct loop_call *call)
{
    while (serve_line(CONTAINER_OF(call, struct registry, share)))
        continue;
}

void scheduler_init(struct registry *registry)
{
    registry->share.run = share_resources;
}

static void ask_for_resources(struct executor *executor)
{
    resources_recount(executor);
    join_line(executor);
    loop_defer(executor->registry->loop, &executor->registry->share);
}

void scheduler_thread_freed(struct task *task)
{
    struct executor *executor = task->executor;
    executor->granted -= task->granted;
    task->granted = false;
    if (resources_release_holds(task))
        loop_defer(executor->registry->loop, &executor->registry->share);
    if (executor->uses[0])
        ask_for_resources(executor);
    executor_touch(executor);
}

static bool offer_at_gate(struct task *task)
{
    struct executor *executor = task->executor;
    struct registry *registry = executor->registry;
    struct pool *pool = executor->crew->pool;
    if (executor->uses[0] && registry->share.prev) {
        loop_cancel_deferred(registry->loop, &registry->share);
        share_resources(&registry->share);
    }
    bool may_start = may_grant(executor) && resources_allow(executor);
    bool permit = may_start && !feed_is_ahead_of(executor, &task->slot);
    enum pool_admission admission = pool_offer(pool, &task->slot, permit ? POOL_PERMIT : 0);
    if (admission == POOL_STARTED)
        charge(task);
    if (admission != POOL_REJECTED)
        return true;

    /* The queue is full for want of a thread, so the pool grows, and its head makes room. */
    struct pool_task *head =
        may_start && has_candidate(executor) ? pool_start_now(pool, NULL) : NULL;
    if (!head)
        return false;
    charge(task_of_slot(head));
    return pool_offer(pool, &task->slot, 0) != POOL_REJECTED;
}

bool scheduler_offer(struct task *task)
{
    struct executor *executor = task->executor;
    scheduler_set_gate(executor);
    if (executor->gated)
        return offer_at_gate(task);
    return pool_offer(executor->crew->pool, &task->slot, 0) != POOL_REJECTED;
}

int64_t scheduler_run(struct executor *executor)
{
    struct pool *pool = executor->crew->pool;
    int64_t health_ns = health_tend(executor);
    scheduler_set_gate(executor);
    scheduler_report_outside(executor);
    if (!executor->gated)
        start_for_parents(executor);
    else if (executor->uses[0])
        ask_for_resources(executor);
    else
        while (has_candidate(executor) && grant(executor))
            continue;
    int64_t next_ns = pool_tick(pool, loop_now(executor->registry->loop));
    if (executor->tasks && !time_allows(executor))
        next_ns = scheduler_earliest_start_ns(executor);
    return MIN(next_ns, health_ns);
}
