#include "daemon/registry/instances.h"

#include "daemon/observe/observe.h"
#include "daemon/registry/figures_json.h"
#include "daemon/tuning/canary.h"
#include "daemon/tuning/tuning.h"

#define REPORT_INTERVAL SECOND
/* Reports are released together at these moments, so that they share their wake-ups. */
#define REPORT_GRID (200 * MILLISECOND)
#define MOST_ADOPTED_PER_USER 1000

static struct instance *instance_of(const struct registry *registry, const struct caller *caller)
{
    struct instance *instance;
    HASH_FIND_PTR(registry->instances, &caller, instance);
    return instance;
}

static void send_settings(struct instance *instance, struct request *request)
{
    struct sizes sizes = sizer_current(&instance->sizing.sizer);
    struct settings_layer layer = instance->layer;
    settings_layer_put(&layer, SETTING_CORE, (struct setting_value){.number = sizes.core});
    settings_layer_put(&layer, SETTING_MAX, (struct setting_value){.number = sizes.max});
    struct buffer text = {0};
    settings_layer_format(&text, &layer);
    instance->outdated = false;
    answer_bytes(request, slice_of(buffer_string(&text)));
    buffer_free(&text);
}

static struct request *take_report(struct instance *instance)
{
    struct request *report = instance->report;
    instance->report = NULL;
    timer_set(instance->executor->registry->loop, &instance->release, NEVER);
    return report;
}

static void release(void *waiter)
{
    struct instance *instance = waiter;
    struct request *report = take_report(instance);
    if (report && instance->outdated)
        send_settings(instance, report);
    else if (report)
        answer_word(report, "OK");
}

static void release_on_time(struct timer *timer)
{
    release(CONTAINER_OF(timer, struct instance, release));
}

static void advance(struct instance *instance)
{
    instance->outdated |= sizing_advance(&instance->sizing, instance->executor->registry->loop);
    if (instance->outdated)
        release(instance);
}

static void resize(struct timer *timer)
{
    advance(CONTAINER_OF(timer, struct instance, sizing.timer));
}

static void detach(struct instance *instance)
{
    struct executor *executor = instance->executor;
    struct request *report = take_report(instance);
    if (report)
        answer_error(report, executor->registry->phase == REGISTRY_CLOSED ? "SHUTDOWN" : "NOTFOUND",
                     "%s is no longer open to this service; JOIN again", executor->name);
    timer_set(executor->registry->loop, &instance->sizing.timer, NEVER);
    HASH_DEL(executor->registry->instances, instance);
    DL_DELETE(executor->instances, instance);
    executor->instance_count--;
    observe_departure(instance);
    free(instance->baseline);
    free(instance->name);
    free(instance);
}

static void follow_canary(struct instance *instance)
{
    const struct executor *executor = instance->executor;
    bool compared = tuning_has_canary(executor->tuning) && instance->reported_ns;
    if (compared && instance->baseline && instance->baseline_of == executor->canary_changes)
        return;
    free(instance->baseline);
    instance->baseline = compared ? NEW(struct figures) : NULL;
    instance->baseline_of = executor->canary_changes;
    if (compared)
        *instance->baseline = instance->figures;
}

/* Returns the settings that are asked of it. */
static struct settings take_layer(struct instance *instance, const struct tuning *tuning)
{
    struct settings_layer layer = tuning_layer(tuning, canary_includes(instance));
    struct overlay difference = overlay_between(&instance->layer, &layer);
    instance->outdated |= !overlay_is_empty(&difference);
    instance->layer = layer;
    return settings_layer_resolve(&layer, instance->cpus, false);
}

static void apply(struct instance *instance, bool force)
{
    const struct executor *executor = instance->executor;
    struct tuning tuning = tuning_of(executor);
    struct settings wanted = take_layer(instance, &tuning);
    sizer_request(&instance->sizing.sizer, &wanted, force, loop_now(executor->registry->loop));
    follow_canary(instance);
    advance(instance);
}

void instances_apply(struct executor *executor, bool force)
{
    struct instance *instance, *next;
    bool open = executor->config && !executor_is_hosted(executor) &&
                executor->registry->phase != REGISTRY_CLOSED;
    DL_FOREACH_SAFE(executor->instances, instance, next) {
        if (open && executor_allows(executor, instance->caller))
            apply(instance, force);
        else
            detach(instance);
    }
}

void instances_force(struct executor *executor, const json_t *names)
{
    for (struct instance *each = executor->instances; each; each = each->next)
        if (json_object_get(names, each->name))
            apply(each, true);
}

static struct instance *attach(struct executor *executor, const struct caller *caller,
                               const struct join_terms *terms)
{
    struct registry *registry = executor->registry;
    struct instance *instance = NEW(struct instance);
    instance->caller = caller;
    instance->executor = executor;
    instance->name =
        terms->instance ? must(strdup(terms->instance)) : format_string("%d", caller->pid);
    instance->cpus = terms->cpus ?: registry->config->cpus;
    instance->release.fire = release_on_time;
    instance->sizing.timer.fire = resize;
    HASH_ADD_PTR(registry->instances, caller, instance);
    DL_APPEND(executor->instances, instance);
    executor->instance_count++;

    struct tuning tuning = tuning_of(executor);
    struct settings wanted = take_layer(instance, &tuning);
    /* A newcomer shares a hold that the others are under. */
    struct sizes target = sizer_target(&executor->sizing.sizer);
    if (target.core == wanted.pool.core && target.max == wanted.pool.max) {
        instance->sizing.sizer = executor->sizing.sizer;
        sizer_request(&instance->sizing.sizer, &wanted, false, loop_now(registry->loop));
    } else {
        sizer_init(&instance->sizing.sizer, &wanted, loop_now(registry->loop));
    }
    sizing_advance(&instance->sizing, registry->loop);
    return instance;
}

static size_t adopted_for(const struct registry *registry, uid_t uid)
{
    size_t count = 0;
    for (const struct executor *each = registry->executors; each; each = each->hh.next)
        count += each->was_adopted && each->adopted_for == uid;
    return count;
}

/* Registers a name that the config lacks. Returns false if it has refused the request. */
static bool adopt(struct registry *registry, struct request *request,
                  const struct join_terms *terms)
{
    const struct caller *caller = request->caller;
    const struct executor_config *type = config_find_type(registry->config, terms->type);
    bool admin = registry_is_admin(registry, caller);
    struct executor *executor = executor_find(registry, slice_of(terms->executor));
    if (!type) {
        answer_error(request, "NOTFOUND",
                     "the config has neither an executor %s nor a type '%.60s'", terms->executor,
                     terms->type);
    } else if (!admin && type->allow.stated && !caller_is_among(caller, &type->allow)) {
        answer_error(request, "DENIED", "user %u is not in the `allow` list of the type %s",
                     caller->uid, type->name);
    } else if (executor && !executor->config && executor_is_visible(executor)) {
        answer_error(request, "ERR", "%s still has the tasks of a hosted executor", executor->name);
    } else if (!executor && adopted_for(registry, caller->uid) >= MOST_ADOPTED_PER_USER) {
        answer_error(request, "BUSY", "user %u has opened %d names that the config lacks",
                     caller->uid, MOST_ADOPTED_PER_USER);
    } else {
        executor_adopt(executor_named(registry, terms->executor), type, caller->uid);
        return true;
    }
    return false;
}

static bool needs_adoption(const struct executor *executor, const struct caller *caller,
                           const char *type)
{
    if (!executor || !executor->config)
        return true;
    return executor->adopted && !executor->instances && executor_allows(executor, caller) &&
           config_find_type(executor->registry->config, type) != executor->config;
}

void registry_join(struct registry *registry, struct request *request,
                   const struct join_terms *terms)
{
    struct slice name = slice_of(terms->executor);
    if (instance_of(registry, request->caller)) {
        answer_error(request, "ERR", "this connection has joined already");
        return;
    }
    if (registry->phase != REGISTRY_OPEN) {
        answer_error(request, "SHUTDOWN", "the daemon is stopping");
        return;
    }
    if (terms->type &&
        needs_adoption(executor_find(registry, name), request->caller, terms->type) &&
        !adopt(registry, request, terms))
        return;
    struct executor *executor = executor_for_request(registry, request, name);
    if (executor && (!executor->config || executor_is_hosted(executor)))
        answer_error(request, "ERR", "%s is hosted: submit tasks to it, or choose another name",
                     executor->name);
    else if (executor)
        send_settings(attach(executor, request->caller, terms), request);
}

void registry_report(struct registry *registry, struct request *request, struct slice figures)
{
    struct instance *instance = instance_of(registry, request->caller);
    if (!instance) {
        answer_error(request, "NOTFOUND", "this connection has joined no executor; JOIN first");
        return;
    }
    release(instance);
    if (!figures_parse(figures, &instance->figures)) {
        answer_error(request, "ERR", "the figures are malformed");
        return;
    }
    instance->reported_ns = loop_now(registry->loop);
    observe_report(instance);
    follow_canary(instance);
    sizer_observe(&instance->sizing.sizer, &instance->figures, instance->reported_ns);
    instance->report = request;
    int64_t due_ns = instance->reported_ns + REPORT_INTERVAL;
    timer_set(registry->loop, &instance->release, due_ns - due_ns % REPORT_GRID);
    advance(instance);
    if (instance->report)
        request_on_abandon(request, release, instance);
}

void registry_caller_left(struct registry *registry, const struct caller *caller)
{
    struct instance *instance = instance_of(registry, caller);
    if (!instance)
        return;
    struct executor *executor = instance->executor;
    struct figures *last = &instance->figures;
    last->threads = last->active = last->queued = last->oldest_wait_ns = last->waiting_on_own = 0;
    executor->departed = executor->departed ?: NEW(struct figures);
    figures_add(executor->departed, last);
    detach(instance);
}

static json_t *instance_json(const struct instance *instance)
{
    const struct registry *registry = instance->executor->registry;
    struct sizes sizes = sizer_current(&instance->sizing.sizer);
    int64_t age_ns = loop_now(registry->loop) - instance->reported_ns;
    const struct json_field fields[] = {
        {"name", json_string(instance->name)},
        {"pid", json_integer(instance->caller->pid)},
        {"user", json_integer(instance->caller->uid)},
        {"cpus", json_count(instance->cpus)},
        {"canary", json_boolean(canary_includes(instance))},
        {"core", json_count(sizes.core)},
        {"max", json_count(sizes.max)},
        {"pending", pending_json(registry, sizing_pending(&instance->sizing))},
        {"autoscale", json_text_or_null(sizer_reason(&instance->sizing.sizer))},
        {"report_age_ms", instance->reported_ns ? json_integer(age_ns / MILLISECOND) : json_null()},
    };
    json_t *json = json_of_fields(fields, COUNT_OF(fields));
    figures_put_json(json, &instance->figures);
    instance_put_recent(json, instance);
    return json;
}

json_t *instances_json(const struct executor *executor)
{
    json_t *list = json_array();
    for (const struct instance *each = executor->instances; each; each = each->next)
        json_array_append_new(list, instance_json(each));
    return list;
}
