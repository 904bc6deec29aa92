#include "daemon/registry/executor.h"

#include "daemon/registry/admit.h"
#include "daemon/registry/crew.h"
#include "daemon/registry/health.h"
#include "daemon/registry/parents.h"
#include "daemon/registry/scheduler.h"

bool executor_is_hosted(const struct executor *executor)
{
    return executor->config && executor->config->handler.kind != HANDLER_NONE;
}

uint64_t executor_backlog(const struct executor *executor)
{
    const struct store_counts *counts = &executor->queue->counts;
    return counts->ready + counts->delayed + counts->behind_key;
}

bool executor_is_visible(const struct executor *executor)
{
    return executor->config || executor->tasks || executor_backlog(executor) > 0 ||
           executor->queue->counts.failed > 0;
}

bool executor_allows(const struct executor *executor, const struct caller *caller)
{
    if (registry_is_admin(executor->registry, caller))
        return true;
    const struct executor_config *config = executor->config;
    return config && (!config->allow.stated || caller_is_among(caller, &config->allow));
}

void executor_touch(struct executor *executor)
{
    loop_defer(executor->registry->loop, &executor->tend);
}

static void tend(struct loop_call *call)
{
    struct executor *executor = CONTAINER_OF(call, struct executor, tend);
    struct registry *registry = executor->registry;
    bool needs_threads = executor_is_hosted(executor) && registry->phase != REGISTRY_CLOSED;
    if (executor->crew && !needs_threads && !executor->tasks) {
        crew_dismiss(executor->crew);
        executor->crew = NULL;
    }
    int64_t next_ns = NEVER;
    if (executor->crew) {
        next_ns = scheduler_run(executor);
        int64_t feed_ns = feed_tend(executor);
        next_ns = MIN(next_ns, feed_ns);
    }
    admit_blocked(executor);
    drains_review(executor);
    timer_set(registry->loop, &executor->wake, next_ns);
}

static void wake(struct timer *timer)
{
    executor_touch(CONTAINER_OF(timer, struct executor, wake));
}

static void pause_changed(struct override *override)
{
    struct executor *executor = CONTAINER_OF(override, struct executor, pause);
    scheduler_set_gate(executor);
    executor_touch(executor);
}

static struct governor_rules rules_of(const struct executor *executor)
{
    return (struct governor_rules){executor->settings.cooldown_ns, executor->settings.max_step};
}

/* Puts in force what the governor allows. */
static void apply_settings(struct executor *executor)
{
    struct loop *loop = executor->registry->loop;
    struct sizes before = governor_current(&executor->governor);
    executor->pending = governor_advance(&executor->governor, rules_of(executor), loop_now(loop));
    timer_set(loop, &executor->resize, executor->pending.until_ns);
    struct sizes after = governor_current(&executor->governor);
    executor->settings.pool.core = after.core;
    executor->settings.pool.max = after.max;
    if (before.core != after.core || before.max != after.max)
        log_info("%s: resized from core %u, max %u to core %u, max %u", executor->name, before.core,
                 before.max, after.core, after.max);
    if (executor_is_hosted(executor))
        crew_configure(executor);
    executor_touch(executor);
}

static void resize(struct timer *timer)
{
    struct executor *executor = CONTAINER_OF(timer, struct executor, resize);
    apply_settings(executor);
    parents_review(executor->registry);
}

struct executor *executor_named(struct registry *registry, const char *name)
{
    struct executor *executor;
    HASH_FIND_STR(registry->executors, name, executor);
    if (executor)
        return executor;
    executor = must(malloc(sizeof *executor));
    *executor = (struct executor){
        .name = must(strdup(name)),
        .registry = registry,
        /* Until a config says how long, everything is kept. */
        .settings = {.durable = true, .keep_ns = NEVER, .keep_bytes = UINT64_MAX},
        .queue = store_queue(registry->store, name),
        .pending.until_ns = NEVER,
        .resize.fire = resize,
        .tend.run = tend,
        .wake.fire = wake,
        .pause = {.registry = registry, .changed = pause_changed},
        .uses = NEW(struct resource *),
    };
    executor->queue->user = executor;
    HASH_ADD_KEYPTR(hh, registry->executors, executor->name, strlen(name), executor);
    sweep_init(&executor->sweep);
    feed_rewind(executor);
    return executor;
}

struct executor *executor_for_request(struct registry *registry, struct request *request,
                                      struct slice name)
{
    struct executor *executor;
    HASH_FIND(hh, registry->executors, name.data, name.size, executor);
    if (!executor || !executor_is_visible(executor))
        answer_error(request, "NOTFOUND", "no executor is named '%.*s'", QUOTED(name));
    else if (!executor_allows(executor, request->caller))
        answer_error(request, "DENIED", "user %u is not in the `allow` list of %s",
                     request->caller->uid, executor->name);
    else
        return executor;
    return NULL;
}

static void adopt_settings(struct executor *executor, const struct executor_config *config,
                           bool is_new)
{
    struct sizes sizes = {config->settings.pool.core, config->settings.pool.max};
    bool reordered = config->settings.pool.order != executor->settings.pool.order;
    if (reordered)
        feed_shelve_all(executor);
    executor->settings = config->settings;
    if (reordered)
        feed_rewind(executor);
    if (is_new)
        governor_init(&executor->governor, sizes);
    governor_request(&executor->governor, rules_of(executor), sizes,
                     loop_now(executor->registry->loop));
    /* Before the pool grows, so that its new threads meet the new limits. */
    scheduler_set_uses(executor, config->uses);
    apply_settings(executor);
    scheduler_set_gate(executor);
    health_review(executor);
}

void executor_configure(struct executor *executor, const struct executor_config *config)
{
    struct registry *registry = executor->registry;
    bool is_new = !executor->config;
    executor->config = config;
    executor->overflow =
        config && config->overflow_to ? executor_named(registry, config->overflow_to) : NULL;
    if (config) {
        adopt_settings(executor, config, is_new);
    } else {
        executor->pending.until_ns = NEVER;
        timer_set(registry->loop, &executor->resize, NEVER);
    }
    if (!executor_is_hosted(executor))
        feed_shelve_all(executor);
    const struct store_counts *counts = &executor->queue->counts;
    if (executor_backlog(executor) > 0 || counts->kept > 0 || counts->unique_keys > 0)
        sweep_by(executor, loop_now(registry->loop));
    executor_touch(executor);
}

void executor_free(struct executor *executor)
{
    blob_unref(executor->outage_reason);
    free(executor->uses);
    free(executor->name);
    free(executor);
}
