#include <unistd.h>

#include "daemon/observe/observe.h"
#include "daemon/registry/fleet.h"
#include "daemon/registry/kept.h"
#include "daemon/registry/parents.h"
#include "daemon/registry/scheduler.h"
#include "daemon/tuning/file_changes.h"
#include "daemon/tuning/history.h"
#include "daemon/tuning/tuning.h"

const struct config *registry_config(const struct registry *registry)
{
    return registry->config;
}

bool caller_is_among(const struct caller *caller, const struct principals *principals)
{
    for (size_t i = 0; i < principals->user_count; i++)
        if (principals->users[i] == caller->uid)
            return true;
    for (size_t i = 0; i < principals->group_count; i++)
        for (size_t j = 0; j < caller->group_count; j++)
            if (principals->groups[i] == caller->groups[j])
                return true;
    return false;
}

bool registry_is_admin(const struct registry *registry, const struct caller *caller)
{
    return caller->uid == 0 || caller->uid == registry->uid ||
           caller_is_among(caller, &registry->config->admins);
}

const char *registry_store_trouble(const struct registry *registry)
{
    return store_trouble(registry->store) ?: "the database failed";
}

const char *registry_trouble(const struct registry *registry)
{
    if (registry->phase != REGISTRY_OPEN)
        return "SHUTDOWN";
    return store_trouble(registry->store) ? "STORE" : NULL;
}

void answer_store_failure(const struct registry *registry, struct request *request)
{
    answer_error(request, "STORE", "%s", registry_store_trouble(registry));
}

static int compare_names(const struct executor *a, const struct executor *b)
{
    return strcmp(a->name, b->name);
}

void registry_sort_executors(struct registry *registry)
{
    HASH_SORT(registry->executors, compare_names);
}

static void configure_resources(struct registry *registry)
{
    for (struct resource *resource = registry->resources; resource; resource = resource->hh.next)
        resource->in_config = false;
    for (size_t i = 0; i < registry->config->resource_count; i++) {
        const struct resource_config *config = &registry->config->resources[i];
        struct resource *resource = resource_named(registry, config->name);
        resource->in_config = true;
        resource->configured = config->limit;
    }
}

static void configure_unlisted(struct executor *executor, bool at_start)
{
    const struct executor_config *type =
        executor->adopted ? config_find_type(executor->registry->config, executor->config->type)
                          : NULL;
    executor->adopted = type != NULL;
    if (!at_start && !executor->config)
        return;
    executor_configure(executor, type);
    if (executor_backlog(executor) > 0)
        log_warning("%s is not in the config; its %ju stored tasks wait until it is",
                    executor->name, (uintmax_t)executor_backlog(executor));
}

static void put_in_force(struct registry *registry, struct config *config,
                         const struct caller *caller)
{
    struct config *old = registry->config;
    file_changes_record(registry, config, caller);
    registry->config = config;
    configure_resources(registry);
    for (struct executor *executor = registry->executors; executor; executor = executor->hh.next)
        executor->listed = false;
    for (size_t i = 0; i < config->executor_count; i++) {
        struct executor *executor = executor_named(registry, config->executors[i].name);
        executor->listed = true;
        executor->adopted = false;
        executor_configure(executor, &config->executors[i]);
    }
    for (struct executor *executor = registry->executors; executor; executor = executor->hh.next)
        if (!executor->listed)
            configure_unlisted(executor, !old);
    registry_sort_executors(registry);
    config_free(old);
    parents_review(registry);
}

static char *why_not_moved(const char *key, const char *old, const char *new)
{
    if (strcmp(old, new) == 0)
        return NULL;
    return format_string("`%s` cannot change while the daemon runs: restart it, or go back to %s",
                         key, old);
}

static char *why_not_reconnected(const struct config *old, const struct config *new)
{
    if (!old->database_url)
        return NULL;
    if (strcmp(old->database_url, new->database_url) == 0 && old->lease_ns == new->lease_ns)
        return NULL;
    return format_string("`%s` cannot change while the daemon runs: restart it, or change it back",
                         old->lease_ns == new->lease_ns ? "database" : "lease");
}

char *registry_why_not_in_force(const struct registry *registry, const struct config *config)
{
    const struct config *old = registry->config;
    if (registry->phase != REGISTRY_OPEN)
        return format_string("the daemon is stopping");
    return why_not_moved("socket", old->socket, config->socket)
               ?: why_not_moved("database", old->database, config->database) ?: why_not_reconnected(old, config);
}

const char *registry_reconfigure(struct registry *registry, struct config *config,
                                 const char *errors, const struct caller *caller)
{
    free(registry->config_error);
    registry->config_error = config ? registry_why_not_in_force(registry, config)
                                    : must(strndup(errors, strlen(errors) - (errors[0] != '\0')));
    if (registry->config_error)
        config_free(config);
    else
        put_in_force(registry, config, caller);
    observe_config(registry->observer);
    return registry->config_error;
}

struct registry *registry_new(struct loop *loop, struct store *store, struct handlers *handlers,
                              struct config *config)
{
    struct registry *registry = NEW(struct registry);
    *registry = (struct registry){
        .loop = loop,
        .store = store,
        .handlers = handlers,
        .clock_offset_ms = store_clock(store).monotonic_offset_ms,
        .uid = geteuid(),
        .drain_end_ns = NEVER,
        .seats_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    srand48(clock_now_ns());
    scheduler_init(registry);
    fleet_join(registry);
    for (struct store_queue *queue = store_queues(store); queue; queue = queue->next)
        executor_named(registry, queue->name);
    overrides_load(registry);
    tunings_load(registry);
    history_load(registry);
    put_in_force(registry, config, NULL);
    registry->observer = observer_new(registry);
    return registry;
}

void registry_free(struct registry *registry)
{
    observer_free(registry->observer);
    struct kept_task *kept, *next_kept;
    HASH_ITER(hh, registry->kept, kept, next_kept) {
        kept_drop(kept);
    }
    struct executor *executor = registry->executors, *next_executor;
    HASH_CLEAR(hh, registry->executors);
    for (; executor; executor = next_executor) {
        next_executor = executor->hh.next;
        executor_free(executor);
    }
    struct resource *resource = registry->resources, *next_resource;
    HASH_CLEAR(hh, registry->resources);
    for (; resource; resource = next_resource) {
        next_resource = resource->hh.next;
        free(resource->name);
        free(resource);
    }
    fleet_free(registry->fleet);
    history_free(registry->history);
    config_free(registry->config);
    free(registry->config_error);
    free(registry);
}
