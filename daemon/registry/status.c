#include <unistd.h>

#include "common/version.h"
#include "daemon/registry/crew.h"
#include "daemon/registry/scheduler.h"

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *text_or_null(const char *text)
{
    return text ? json_text(slice_of(text)) : json_null();
}

static const char *handler_name(const struct executor_config *config)
{
    static const char *const names[] = {
        [HANDLER_NONE] = "embedded", [HANDLER_COMMAND] = "command", [HANDLER_WORKER] = "worker",
        [HANDLER_PLUGIN] = "plugin", [HANDLER_HTTP] = "http",
    };
    return config ? names[config->handler.kind] : NULL;
}

struct condition {
    const char *state, *reason;
};

static struct condition condition_of(const struct executor *executor)
{
    if (executor->registry->phase != REGISTRY_OPEN)
        return (struct condition){"stopping", NULL};
    if (!executor->config)
        return (struct condition){"removed",
                                  "it left the config; its stored tasks await its return"};
    if (executor->pause.active)
        return (struct condition){"paused", "by an operator"};
    if (executor->outage.open)
        return (struct condition){"degraded", executor->outage_reason->data};
    if (executor->breaker.open)
        return (struct condition){"breaker_open", "too many failures in a row; only probes start"};
    for (struct resource **used = executor->uses; *used; used++)
        if (resource_limit(*used) == 0)
            return (struct condition){"paused", "a resource that it uses is limited to 0"};
    return (struct condition){"running", NULL};
}

static json_t *pending_json(const struct executor *executor)
{
    if (executor->pending.until_ns == NEVER)
        return json_null();
    struct sizes target = governor_target(&executor->governor);
    return json_pack("{sosososs}", "core", count(target.core), "max", count(target.max), "in_ms",
                     json_ms_until(executor->registry, executor->pending.until_ns), "reason",
                     executor->pending.reversal
                         ? "it reverses the last resize, so it waits for the cooldown"
                         : "it moves by max_step in each cooldown");
}

static json_t *executor_json(const struct executor *executor)
{
    const struct executor_config *config = executor->config;
    const struct store_counts *stored = &executor->queue->counts;
    const struct executor_counters *counters = &executor->counters;
    struct pool_figures pool = {0};
    if (executor->crew)
        pool = pool_figures(executor->crew->pool);
    struct condition condition = condition_of(executor);
    const struct json_field fields[] = {
        {"name", text_or_null(executor->name)},
        {"type", text_or_null(config ? config->type : NULL)},
        {"handler", text_or_null(handler_name(config))},
        {"durable", json_boolean(executor->settings.durable)},
        {"state", json_string(condition.state)},
        {"reason", text_or_null(condition.reason)},
        {"core", count(executor->settings.pool.core)},
        {"max", count(executor->settings.pool.max)},
        {"queue", count(executor->settings.pool.queue)},
        {"threads", count(pool.threads)},
        {"active", count(pool.active)},
        {"queued", count(pool.queued + executor->behind_key_count + executor->probed_count)},
        {"backlog", count(executor_backlog(executor))},
        {"backlog_bytes", count(stored->backlog_bytes)},
        {"delayed", count(stored->delayed + executor->delayed_count)},
        {"behind_key", count(stored->behind_key + executor->behind_key_count)},
        {"failed_kept", count(stored->failed)},
        {"held_keys", count(stored->held_keys)},
        {"submitted", count(counters->submitted)},
        {"succeeded", count(counters->ended[TASK_SUCCEEDED])},
        {"failed", count(counters->ended[TASK_FAILED])},
        {"retried", count(counters->ended[TASK_DELAYED])},
        {"rejected", count(counters->rejected)},
        {"discarded", count(counters->ended[TASK_DISCARDED])},
        {"expired", count(counters->ended[TASK_EXPIRED])},
        {"cancelled", count(counters->ended[TASK_CANCELLED])},
        {"overflowed", count(counters->overflowed)},
        {"paused_ms", override_remaining(&executor->pause)},
        {"pending", pending_json(executor)},
        {"settings", config ? settings_to_json(&executor->settings) : json_null()},
    };
    return json_of_fields(fields, COUNT_OF(fields));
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
            {"name", text_or_null(resource->name)},
            {"limit", count(resource_limit(resource))},
            {"configured", count(resource->configured)},
            {"in_use", count(resource->in_use)},
            {"override_ms", override_remaining(&resource->override)},
            {"executors", names},
        };
        json_array_append_new(list, json_of_fields(fields, COUNT_OF(fields)));
    }
    for (struct executor *executor = registry->executors; executor; executor = executor->hh.next)
        for (struct resource **used = executor->uses; *used; used++)
            if (executor->config && executor_allows(executor, caller))
                json_array_append_new(json_object_get(users, (*used)->name),
                                      text_or_null(executor->name));
    json_decref(users);
    return list;
}

static json_t *daemon_json(struct registry *registry, const struct caller *caller)
{
    json_t *executors = json_array();
    for (struct executor *executor = registry->executors; executor; executor = executor->hh.next)
        if (executor_is_visible(executor) && executor_allows(executor, caller))
            json_array_append_new(executors, executor_json(executor));
    /* The errors quote the file, which others may not be able to read. */
    const char *config_error = registry->config_error;
    if (config_error && !registry_is_admin(registry, caller))
        config_error = "the file has errors, which an admin can see";
    const struct json_field fields[] = {
        {"version", json_string(EXECUTORD_VERSION)},
        {"pid", json_integer(getpid())},
        {"revision", count(registry->revision)},
        {"config_error", text_or_null(config_error)},
        {"store_error", text_or_null(store_trouble(registry->store))},
        {"stopping", json_boolean(registry->phase != REGISTRY_OPEN)},
        {"executors", executors},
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
        answer_json(request, executor_json(executor));
}
