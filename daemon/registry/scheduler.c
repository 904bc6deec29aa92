#include "daemon/registry/scheduler.h"

#include "daemon/registry/crew.h"
#include "daemon/registry/health.h"
#include "daemon/registry/parents.h"

static void limit_changed(struct override *override)
{
    loop_defer(override->registry->loop, &override->registry->share);
}

struct resource *resource_named(struct registry *registry, const char *name)
{
    struct resource *resource;
    HASH_FIND_STR(registry->resources, name, resource);
    if (!resource) {
        resource = NEW(struct resource);
        resource->name = must(strdup(name));
        resource->override = (struct override){.registry = registry, .changed = limit_changed};
        HASH_ADD_KEYPTR(hh, registry->resources, resource->name, strlen(name), resource);
    }
    return resource;
}

uint32_t resource_limit(const struct resource *resource)
{
    return resource->override.active ? resource->override.limit : resource->configured;
}

static void set_holding(struct executor *executor, uint32_t holding)
{
    for (struct resource **used = executor->uses; *used; used++)
        (*used)->in_use += holding - executor->holding;
    executor->holding = holding;
}

/* Behind a closed gate the pool's count can only fall by itself, so `holding` is never too low. */
static void recount(struct executor *executor)
{
    set_holding(executor, executor->crew ? pool_figures(executor->crew->pool).active : 0);
}

void scheduler_set_uses(struct executor *executor, char *const *names)
{
    size_t count = 0;
    while (names[count])
        count++;
    if (executor->uses)
        set_holding(executor, 0);
    free(executor->uses);
    executor->uses = NEW_ARRAY(struct resource *, count + 1);
    for (size_t i = 0; i < count; i++)
        executor->uses[i] = resource_named(executor->registry, names[i]);
    scheduler_set_gate(executor);
    recount(executor);
    loop_defer(executor->registry->loop, &executor->registry->share);
}

void scheduler_set_gate(struct executor *executor)
{
    bool mixed = !executor->settings.durable || executor->transient_count > 0;
    bool gated = executor->pause.active || executor->settings.rate.starts || executor->uses[0] ||
                 executor->breaker.open || executor->outage.open ||
                 (mixed && feed_has_more(executor));
    if (executor->crew && gated != executor->gated)
        pool_set_gate(executor->crew->pool, executor->gated = gated);
}

void scheduler_report_outside(struct executor *executor)
{
    uint64_t ready = feed_has_more(executor) ? executor->queue->counts.ready : 0;
    pool_set_outside(executor->crew->pool,
                     (struct pool_outside){
                         .reserved = executor->parked_count,
                         .reserved_bytes = executor->parked_bytes,
                         .eligible = ready - MIN(ready, executor->loaded_count),
                     });
}

static int64_t earliest_start_ns(const struct executor *executor)
{
    if (executor->pause.active)
        return NEVER;
    int64_t probe_ns = MAX(circuit_next_ns(&executor->breaker), circuit_next_ns(&executor->outage));
    return MAX(probe_ns, pacer_next_ns(&executor->pacer, &executor->settings.rate));
}

static bool time_allows(const struct executor *executor)
{
    return earliest_start_ns(executor) <= loop_now(executor->registry->loop);
}

static bool lacks(const struct executor *executor, const struct resource *resource)
{
    /* A running task may be waiting for this one, and holding what the earmarker waits for. */
    uint32_t earmarked = executor->awaited_count ? 0 : resource->earmarked;
    return (uint64_t)resource->in_use + earmarked >= resource_limit(resource);
}

static bool resources_allow(const struct executor *executor)
{
    for (struct resource **used = executor->uses; *used; used++)
        if (lacks(executor, *used))
            return false;
    return true;
}

static void charge(struct task *task)
{
    struct executor *executor = task->executor;
    int64_t now_ns = clock_now_ns();
    task->probe = executor->breaker.open;
    pacer_start(&executor->pacer, &executor->settings.rate, now_ns);
    circuit_start(&executor->breaker, now_ns);
    circuit_start(&executor->outage, now_ns);
    set_holding(executor, executor->holding + 1);
    executor->registry->grants++;
    for (struct resource **used = executor->uses; *used; used++)
        (*used)->last_grant = executor->registry->grants;
    executor_touch(executor);
}

static bool has_candidate(struct executor *executor)
{
    if (!executor->crew || !time_allows(executor))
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

/* An executor that needs several resources might never find them all free. Once it has been
 * overtaken on each that it lacks, the others are kept for it. */
static void earmark_if_starved(struct executor *executor)
{
    for (struct resource **used = executor->uses; *used; used++)
        if (lacks(executor, *used) &&
            (resource_limit(*used) == 0 || (*used)->last_grant <= executor->in_line_since))
            return;
    for (struct resource **used = executor->uses; *used; used++)
        if (!lacks(executor, *used))
            (*used)->earmarked++;
}

/* Serves the line one start at a time; whoever is served goes to its back. */
static void share_resources(struct loop_call *call)
{
    struct registry *registry = CONTAINER_OF(call, struct registry, share);
    for (struct resource *resource = registry->resources; resource; resource = resource->hh.next)
        resource->earmarked = 0;
    for (struct executor *executor = registry->line, *next; executor; executor = next) {
        next = executor->line_next;
        bool wants = executor->gated && has_candidate(executor);
        if (wants && !resources_allow(executor)) {
            earmark_if_starved(executor);
            continue;
        }
        leave_line(executor);
        if (wants && grant(executor)) {
            join_line(executor);
            next = next ?: executor;
        }
    }
}

void scheduler_init(struct registry *registry)
{
    registry->share.run = share_resources;
}

static void ask_for_resources(struct executor *executor)
{
    recount(executor);
    join_line(executor);
    loop_defer(executor->registry->loop, &executor->registry->share);
}

void scheduler_thread_freed(struct executor *executor)
{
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
    bool may_start = time_allows(executor) && resources_allow(executor);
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
        return earliest_start_ns(executor);
    return next_ns;
}
