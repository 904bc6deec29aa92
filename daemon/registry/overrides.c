/* A note is named "pause:EXECUTOR" or "limit:RESOURCE", and holds "LIMIT END", where END is a
 * stored time or 0. One that has run out is simply not put in force. */
#include "daemon/registry/overrides.h"

#include "daemon/registry/scheduler.h"

#define PAUSE_NOTE "pause:"
#define LIMIT_NOTE "limit:"

struct note_write {
    struct store_op op;
    struct registry *registry;
    struct request *request;
    char *name;
    struct blob *value;
};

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

static void load_note(void *context, const char *name, struct slice value)
{
    struct registry *registry = context;
    struct override *override;
    if (strncmp(name, PAUSE_NOTE, strlen(PAUSE_NOTE)) == 0)
        override = &executor_named(registry, name + strlen(PAUSE_NOTE))->pause;
    else if (strncmp(name, LIMIT_NOTE, strlen(LIMIT_NOTE)) == 0)
        override = &resource_named(registry, name + strlen(LIMIT_NOTE))->override;
    else
        return;
    char *text = must(strndup(value.data, value.size)), *rest;
    uint32_t limit = (uint32_t)strtoul(text, &rest, 10);
    set_override(override, true, limit, strtoll(rest, NULL, 10));
    free(text);
}

void overrides_load(struct registry *registry)
{
    store_each_note(registry->store, load_note, registry);
}

static void note_written(struct store_op *op)
{
    struct note_write *write = CONTAINER_OF(op, struct note_write, op);
    if (op->status == STORE_OK)
        answer_word(write->request, "OK");
    else
        answer_error(write->request, "STORE", "in force, but may not outlast a restart: %s",
                     registry_store_trouble(write->registry));
    blob_unref(write->value);
    free(write->name);
    free(write);
}

/* Takes over `name`. */
static void set_and_store(struct override *override, struct request *request, char *name,
                          struct override_terms terms)
{
    struct registry *registry = override->registry;
    int64_t end_ms = terms.for_ms == NEVER ? 0 : registry_now_ms(registry) + terms.for_ms;
    set_override(override, terms.active, terms.limit, end_ms);

    struct note_write *write = NEW(struct note_write);
    write->registry = registry;
    write->request = request;
    write->name = name;
    write->value = terms.active ? blob_printf("%u %jd", terms.limit, (intmax_t)end_ms) : NULL;
    write->op = (struct store_op){
        .kind = STORE_PUT_NOTE, .done = note_written, .note = {write->name, write->value}};
    request->set_load(request, LOAD_FULL);
    store_submit(registry->store, &write->op);
}

void registry_pause(struct registry *registry, struct request *request, struct slice name,
                    struct override_terms terms)
{
    struct executor *executor = executor_for_request(registry, request, name);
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
