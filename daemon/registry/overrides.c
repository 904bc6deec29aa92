/* A note is named "pause:EXECUTOR" or "limit:RESOURCE", and holds "LIMIT END", where END is a
 * stored time or 0. One that has run out is simply not put in force. */
#include "daemon/registry/overrides.h"

#include "daemon/registry/notes.h"
#include "daemon/registry/scheduler.h"

#define PAUSE_NOTE "pause:"
#define LIMIT_NOTE "limit:"

static void run_out(struct timer *timer)
{
    struct override *override = CONTAINER_OF(timer, struct override, end);
    override->active = false;
    override->changed(override);
}

static void set_override(struct override *override, bool active, uint32_t limit, int64_t end_ms)
{
    struct registry *registry = override->registry;
    override->active = active && (end_ms == 0 || end_ms > registry_now_ms(registry));
    override->limit = limit;
    override->end.fire = run_out;
    timer_set(registry->loop, &override->end,
              override->active ? registry_ns_of(registry, end_ms) : NEVER);
    override->changed(override);
}

json_t *override_remaining(const struct override *override)
{
    if (!override->end.armed)
        return json_null();
    return json_ms_until(override->registry, override->end.due_ns);
}

static void load(struct override *override, struct slice value)
{
    char *text = must(strndup(value.data ?: "", value.size)), *rest;
    uint32_t limit = (uint32_t)strtoul(text, &rest, 10);
    set_override(override, value.data, limit, strtoll(rest, NULL, 10));
    free(text);
}

static void load_pause(struct registry *registry, const char *name, struct slice value)
{
    load(&executor_named(registry, name)->pause, value);
}

static void load_limit(struct registry *registry, const char *name, struct slice value)
{
    load(&resource_named(registry, name)->override, value);
}

void overrides_load(struct registry *registry)
{
    notes_load(registry, PAUSE_NOTE, load_pause);
    notes_load(registry, LIMIT_NOTE, load_limit);
}

void overrides_follow(struct registry *registry, const struct note *notes)
{
    notes_follow(registry, notes, PAUSE_NOTE, load_pause);
    notes_follow(registry, notes, LIMIT_NOTE, load_limit);
}

/* Takes over `name`. */
static void set_and_store(struct override *override, struct request *request, char *name,
                          struct override_terms terms)
{
    struct registry *registry = override->registry;
    int64_t end_ms = terms.for_ms == NEVER ? 0 : registry_now_ms(registry) + terms.for_ms;
    set_override(override, terms.active, terms.limit, end_ms);
    note_put(registry, name,
             terms.active ? blob_printf("%u %jd", terms.limit, (intmax_t)end_ms) : NULL, request);
}

void registry_pause(struct registry *registry, struct request *request, struct slice name,
                    struct override_terms terms)
{
    /* One that was paused before it became embedded can still be resumed. */
    struct executor *executor = terms.active
                                    ? executor_for_operation(registry, request, name, "pause")
                                    : executor_for_request(registry, request, name);
    if (!executor)
        return;
    log_info("%s: %s by user %u", executor->name, terms.active ? "paused" : "resumed",
             request->caller->uid);
    set_and_store(&executor->pause, request, format_string(PAUSE_NOTE "%s", executor->name), terms);
}

void registry_limit(struct registry *registry, struct request *request, struct slice name,
                    struct override_terms terms)
{
    struct resource *resource;
    HASH_FIND(hh, registry->resources, name.data, name.size, resource);
    if (!resource || !resource->in_config) {
        answer_error(request, "NOTFOUND", "no resource is named '%.*s'", QUOTED(name));
        return;
    }
    log_info("resource %s: limit set to %u by user %u", resource->name,
             terms.active ? terms.limit : resource->configured, request->caller->uid);
    set_and_store(&resource->override, request, format_string(LIMIT_NOTE "%s", resource->name),
                  terms);
}
