#include "daemon/registry/executor.h"

#include "common/spelling.h"
#include "daemon/observe/observe.h"
#include "daemon/registry/admit.h"
#include "daemon/registry/crew.h"
#include "daemon/registry/instances.h"
#include "daemon/registry/scheduler.h"
#include "daemon/tuning/tuning.h"

bool executor_is_hosted(const struct executor *executor)
{
    return executor->config && executor->config->handler.kind != HANDLER_NONE;
}

uint64_t executor_backlog(const struct executor *executor)
{
    const struct store_counts *counts = &executor->queue->counts;
    return counts->ready + counts->delayed + counts->behind_key;
}

uint64_t executor_unloaded(const struct executor *executor)
{
    uint64_t ready = executor->queue->counts.ready;
    return ready - MIN(ready, executor->loaded_count);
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
    if (registry->phase != REGISTRY_OPEN && executor->pause.active)
        stop_cancel_hopeless(executor);
    bool needs_threads = executor_is_hosted(executor) && registry->phase != REGISTRY_CLOSED;
    if (executor->crew && !needs_threads && !executor->tasks) {
        crew_dismiss(executor->crew);
        executor->crew = NULL;
    }
    int64_t next_ns = executor->crew ? scheduler_run(executor) : NEVER;
    int64_t feed_ns = feed_tend(executor);
    next_ns = MIN(next_ns, feed_ns);
    if (registry->phase == REGISTRY_CLOSED)
        instances_apply(executor, false);
    executor_keep_observing(executor);
    observe_executor(executor);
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

struct executor *executor_find(const struct registry *registry, struct slice name)
{
    struct executor *executor;
    HASH_FIND(hh, registry->executors, name.data, name.size, executor);
    return executor;
}

struct executor *executor_named(struct registry *registry, const char *name)
{
    struct executor *executor = executor_find(registry, slice_of(name));
    if (executor)
        return executor;
    executor = must(malloc(sizeof *executor));
    *executor = (struct executor){
        .name = must(strdup(name)),
        .registry = registry,
        /* Until a config says how long, everything is kept. */
        .settings = {.durable = true, .keep_ns = NEVER, .keep_bytes = UINT64_MAX},
        .queue = store_queue(registry->store, name),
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

static void refuse_unknown(const struct registry *registry, struct request *request,
                           struct slice name)
{
    char *typed = format_string("%.*s", QUOTED(name));
    struct suggestion suggestion = {.typed = typed};
    for (const struct executor *each = registry->executors; each; each = each->hh.next)
        if (executor_is_visible(each) && executor_allows(each, request->caller))
            suggestion_offer(&suggestion, each->name);
    answer_unknown_name(request, "NOTFOUND", "no executor is named", &suggestion);
    free(typed);
}

struct executor *executor_for_request(struct registry *registry, struct request *request,
                                      struct slice name)
{
    struct executor *executor = executor_find(registry, name);
    if (!executor || !executor_is_visible(executor))
        refuse_unknown(registry, request, name);
    else if (!executor_allows(executor, request->caller))
        answer_error(request, "DENIED", "user %u is not in the `allow` list of %s",
                     request->caller->uid, executor->name);
    else
        return executor;
    return NULL;
}

struct executor *executor_for_operation(struct registry *registry, struct request *request,
                                        struct slice name, const char *operation)
{
    struct executor *executor = executor_for_request(registry, request, name);
    if (!executor || !executor->config || executor_is_hosted(executor))
        return executor;
    answer_error(request, "ERR",
                 "%s is embedded: its tasks run inside services, where the daemon cannot %s them",
                 executor->name, operation);
    return NULL;
}

void executor_free(struct executor *executor)
{
    blob_unref(executor->outage_reason);
    failing_clear(&executor->failing);
    tuning_free(executor->tuning);
    free(executor->departed);
    free(executor->uses);
    free(executor->name);
    free(executor);
}
