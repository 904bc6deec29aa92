#include <unistd.h>

#include "common/version.h"
#include "daemon/observe/observe.h"
#include "daemon/registry/figures_json.h"
#include "daemon/registry/fleet.h"
#include "daemon/registry/scheduler.h"
#include "daemon/tuning/canary.h"
#include "daemon/tuning/history.h"
#include "daemon/tuning/tuning.h"

struct condition {
    const char *state, *reason;
};

static struct condition condition_of(const struct executor *executor, const char *failing)
{
    if (executor->registry->phase != REGISTRY_OPEN)
        return (struct condition){"stopping", NULL};
    if (!executor->config)
        return (struct condition){
            "removed",
            executor->registry->fleet
                ? "it is not in this host's config; its stored tasks run on hosts that have it"
                : "it left the config; its stored tasks await its return"};
    if (executor->adopted)
        return (struct condition){"running", "a service opened it, but it is not in the config"};
    if (executor->pause.active)
        return (struct condition){"paused", "paused by an operator"};
    if (executor->outage.open)
        return (struct condition){"degraded", executor->outage_reason->data};
    if (executor->breaker.open)
        return (struct condition){"breaker_open", "too many failures in a row; only probes start"};
    for (struct resource **used = executor->uses; *used; used++)
        if (resource_limit(*used) == 0)
            return (struct condition){"paused", "a resource that it uses is limited to 0"};
    return (struct condition){"running", failing};
}

static json_t *uses_json(const struct executor *executor)
{
    json_t *names = json_array();
    for (struct resource **used = executor->uses; *used; used++)
        json_array_append_new(names, json_text_or_null((*used)->name));
    return names;
}

static json_t *executor_json(const struct executor *executor, const struct caller *caller)
{
    const struct executor_config *config = executor->config;
    const struct store_counts *stored = &executor->queue->counts;
    const struct executor_counters *counters = &executor->counters;
    static const struct overlay none;
    const struct tuning *tuning = executor->tuning;
    char *failing = failing_describe(executor, caller);
    struct condition condition = condition_of(executor, failing);
    const struct json_field fields[] = {
        {"name", json_text_or_null(executor->name)},
        {"type", json_text_or_null(config ? config->type : NULL)},
        {"handler", json_text_or_null(config ? handler_kind_name(config->handler.kind) : NULL)},
        {"durable", json_boolean(executor->settings.durable)},
        {"state", json_string(condition.state)},
        {"reason", json_text_or_null(condition.reason)},
        {"core", json_count(executor->settings.pool.core)},
        {"max", json_count(executor->settings.pool.max)},
        {"queue", json_count(executor->settings.pool.queue)},
        {"backlog", json_count(executor_backlog(executor))},
        {"backlog_bytes", json_count(stored->backlog_bytes)},
        {"delayed", json_count(stored->delayed + executor->delayed_count)},
        {"behind_key", json_count(stored->behind_key + executor->behind_key_count)},
        {"failed_kept", json_count(stored->failed)},
        {"held_keys", json_count(stored->held_keys)},
        {"retried", json_count(counters->ended[TASK_DELAYED])},
        {"overflowed", json_count(counters->overflowed)},
        {"uses", uses_json(executor)},
        {"paused_ms", override_remaining(&executor->pause)},
        {"pending", pending_json(executor->registry, executor_pending(executor))},
        {"autoscale", json_text_or_null(sizer_reason(&executor->sizing.sizer))},
        {"in_config", json_boolean(executor->listed)},
        {"overrides", overlay_to_json(tuning ? &tuning->overlay : &none)},
        {"rolled_back_to", json_count_or_null(tuning ? tuning->rolled_back_to : 0)},
        {"canary", canary_json(executor)},
    };
    free(failing);
    struct figures figures;
    executor_figures(executor, &figures);
    json_t *json = json_of_fields(fields, COUNT_OF(fields));
    figures_put_json(json, &figures);
    json_object_set_new(json, "rejected_disk", json_count(counters->rejected_disk));
    json_object_set_new(json, "rejected",
                        json_count(json_count_at(json, "rejected") + counters->rejected_disk));
    executor_put_recent(json, executor);
    json_object_set_new(json, "instances", instances_json(executor));
    json_object_set_new(json, "settings",
                        config ? settings_to_json(&executor->settings) : json_null());
    return json;
}

static json_t *resources_json(struct registry *registry, const struct caller *caller)
{
    json_t *users = json_object(), *list = json_array();
    for (struct resource *resource = registry->resources; resource; resource = resource->hh.next) {
        if (!resource->in_config)
            continue;
        json_t *names = json_array();
        json_object_set(users, resource->name, names);
        const struct json_field fields[] = {
            {"name", json_text_or_null(resource->name)},
            {"limit", json_count(resource_limit(resource))},
            {"configured", json_count(resource->configured)},
            {"in_use", json_count(resource->in_use)},
            {"override_ms", override_remaining(&resource->override)},
            {"executors", names},
        };
        json_array_append_new(list, json_of_fields(fields, COUNT_OF(fields)));
    }
    for (struct executor *executor = registry->executors; executor; executor = executor->hh.next)
        for (struct resource **used = executor->uses; *used; used++)
            if (executor->config && executor_allows(executor, caller))
                json_array_append_new(json_object_get(users, (*used)->name),
                                      json_text_or_null(executor->name));
    json_decref(users);
    return list;
}

/* The errors quote the file, which others may not be able to read. */
const char *registry_config_error(const struct registry *registry, const struct caller *caller)
{
    if (registry->config_error && !registry_is_admin(registry, caller))
        return "the file has errors, which an admin can see";
    return registry->config_error;
}

static json_t *daemon_json(struct registry *registry, const struct caller *caller)
{
    json_t *executors = json_array();
    for (struct executor *executor = registry->executors; executor; executor = executor->hh.next)
        if (executor_is_visible(executor) && executor_allows(executor, caller))
            json_array_append_new(executors, executor_json(executor, caller));
    const struct json_field fields[] = {
        {"version", json_string(EXECUTORD_VERSION)},
        {"pid", json_integer(getpid())},
        {"revision", json_count(registry->revision)},
        {"rolled_back_to", json_count_or_null(history_returned_to(registry))},
        {"config_error", json_text_or_null(registry_config_error(registry, caller))},
        {"store_error", json_text_or_null(store_trouble(registry->store))},
        {"stopping", json_boolean(registry->phase != REGISTRY_OPEN)},
        {"executors", executors},
        {"hosts", fleet_hosts_json(registry->fleet)},
        {"resources", resources_json(registry, caller)},
    };
    return json_of_fields(fields, COUNT_OF(fields));
}

void registry_status(struct registry *registry, struct request *request, struct slice name)
{
    if (!name.data) {
        answer_json(request, daemon_json(registry, request->caller));
        return;
    }
    struct executor *executor = executor_for_request(registry, request, name);
    if (executor)
        answer_json(request, executor_json(executor, request->caller));
}
