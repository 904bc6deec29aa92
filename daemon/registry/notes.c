#include "daemon/registry/notes.h"

#include "daemon/registry/fleet.h"

struct note_visit {
    struct registry *registry;
    const char *prefix;
    void (*visit)(struct registry *registry, const char *name, struct slice value);
};

struct note_write {
    struct store_op op;
    struct registry *registry;
    struct request *request;
    char *name, *word;
    struct blob *value;
};

static void visit_if_prefixed(void *context, const char *name, struct slice value)
{
    const struct note_visit *visit = context;
    size_t size = strlen(visit->prefix);
    if (strncmp(name, visit->prefix, size) == 0)
        visit->visit(visit->registry, name + size, value);
}

void notes_load(struct registry *registry, const char *prefix,
                void (*visit)(struct registry *registry, const char *name, struct slice value))
{
    store_each_note(registry->store, visit_if_prefixed,
                    &(struct note_visit){registry, prefix, visit});
}

void notes_follow(struct registry *registry, const struct note *notes, const char *prefix,
                  void (*visit)(struct registry *registry, const char *name, struct slice value))
{
    for (; notes; notes = notes->next)
        visit_if_prefixed(&(struct note_visit){registry, prefix, visit}, notes->name,
                          notes->value ? blob_slice(notes->value) : (struct slice){0});
}

static void written(struct store_op *op)
{
    struct note_write *write = CONTAINER_OF(op, struct note_write, op);
    struct registry *registry = write->registry;
    registry->notes_under_way--;
    fleet_catch_up(registry->fleet);
    if (op->status != STORE_OK)
        log_limited(&registry->store_log, "%s is not stored: %s", write->name,
                    registry_store_trouble(registry));
    if (write->request && op->status == STORE_OK)
        answer_word(write->request, write->word ?: "OK");
    else if (write->request)
        answer_error(write->request, "STORE", "in force, but may not outlast a restart%s: %s",
                     registry->fleet ? ", and the other hosts have yet to hear of it" : "",
                     registry_store_trouble(registry));
    blob_unref(write->value);
    free(write->name);
    free(write->word);
    free(write);
}

static void put(struct registry *registry, char *name, struct blob *value, bool numbered,
                struct request *request, char *word)
{
    struct note_write *write = must(malloc(sizeof *write));
    *write = (struct note_write){
        .op = {.kind = STORE_PUT_NOTE,
               .done = written,
               .note = {name, value, numbered, registry_now_ms(registry)}},
        .registry = registry,
        .request = request,
        .name = name,
        .word = word,
        .value = value,
    };
    if (request)
        request->set_load(request, LOAD_FULL);
    registry->notes_under_way++;
    store_submit(registry->store, &write->op);
}

void note_put_numbered(struct registry *registry, char *name, struct blob *value,
                       struct request *request, char *word)
{
    put(registry, name, value, true, request, word);
}

void note_put(struct registry *registry, char *name, struct blob *value, struct request *request)
{
    put(registry, name, value, false, request, NULL);
}

struct blob *blob_of_json(const json_t *json)
{
    if (!json)
        return NULL;
    char *text = must(json_dumps(json, JSON_COMPACT));
    struct blob *blob = blob_new(text, strlen(text));
    free(text);
    return blob;
}
