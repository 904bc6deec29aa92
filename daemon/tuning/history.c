#include "daemon/tuning/history.h"

#include "daemon/registry/fleet.h"
#include "daemon/registry/notes.h"

#define REVISION_NOTE "revision:"
#define MOST_ENTRIES 1000
#define MOST_BYTES (4 * MIB)
#define MOST_LOGGED 20

struct entry {
    uint64_t revision; /* of a resize, the one in force at the time */
    struct blob *json;
    struct entry *prev, *next;
};

struct entries {
    struct entry *newest; /* first */
    size_t count, bytes;
};

struct history {
    struct entries revisions, resizes;
    uint64_t returned_to;
    bool heard_of_force;
};

static void add(struct entries *entries, uint64_t revision, struct blob *json)
{
    struct entry *entry = NEW(struct entry);
    *entry = (struct entry){.revision = revision, .json = json};
    DL_PREPEND(entries->newest, entry);
    entries->count++;
    entries->bytes += json->size;
}

static bool is_overfull(const struct entries *entries)
{
    return entries->count > MOST_ENTRIES || (entries->count > 1 && entries->bytes > MOST_BYTES);
}

static void drop(struct entries *entries, struct entry *entry)
{
    DL_DELETE(entries->newest, entry);
    entries->count--;
    entries->bytes -= entry->json->size;
    blob_unref(entry->json);
    free(entry);
}

static uint64_t drop_oldest(struct entries *entries)
{
    struct entry *oldest = entries->newest->prev;
    uint64_t revision = oldest->revision; // NOLINT(clang-analyzer-unix.Malloc): the tail moves on
    drop(entries, oldest);
    return revision;
}

/* A shared store renumbers a revision if another host has made one at the same moment. */
static json_t *parse(const struct entry *entry)
{
    json_t *json = json_loadb(entry->json->data, entry->json->size, 0, NULL);
    if (json_count_at(json, "revision"))
        json_object_set_new(json, "revision", json_count(entry->revision));
    return json;
}

static char *note_name(uint64_t revision)
{
    return format_string(REVISION_NOTE "%ju", (uintmax_t)revision);
}

static struct blob *write_entry(const struct registry *registry, struct draft *draft,
                                struct origin origin, uint64_t revision)
{
    const struct json_field fields[] = {
        {"revision", json_count_or_null(revision)},
        {"changed_at", json_integer(clock_wall_ms())},
        {"user", origin.caller ? json_integer(origin.caller->uid) : json_null()},
        {"source", json_string(origin.source)},
        {"returned_to", json_count_or_null(origin.returned_to)},
        {"changes", draft->changes},
        {"undo", draft->undo},
        {"removed", draft->removed},
        {"of_one_executor", json_boolean(origin.of_one_executor)},
    };
    json_t *json = json_of_fields(fields, COUNT_OF(fields));
    if (registry->fleet) {
        char *host = fleet_host_name();
        json_object_set_new(json, "host", json_text_or_null(host));
        json_object_set_new(json, "forced", json_boolean(draft->forced));
        free(host);
    }
    struct blob *blob = blob_of_json(json);
    json_decref(json);
    return blob;
}

static void log_changes(const struct draft *draft, struct origin origin, uintmax_t revision)
{
    char *who = origin.caller ? format_string(" by user %u", origin.caller->uid) : NULL;
    size_t count = json_array_size(draft->changes);
    for (size_t i = 0; i < MIN(count, MOST_LOGGED); i++) {
        json_t *change = json_array_get(draft->changes, i);
        const char *executor = json_string_at(change, "executor");
        log_info("revision %ju (%s%s): %s%s%s%s: %.200s -> %.200s", revision, origin.source,
                 who ?: "", executor ?: "", executor ? " " : "", json_string_at(change, "key"),
                 json_object_get(change, "canary") ? " on the canary" : "",
                 json_string_at(change, "before") ?: "none",
                 json_string_at(change, "after") ?: "none");
    }
    if (count > MOST_LOGGED)
        log_info("revision %ju has %zu more changes", revision, count - MOST_LOGGED);
    free(who);
}

void history_commit(struct registry *registry, struct draft *draft, struct origin origin,
                    struct request *request, char *word)
{
    struct history *history = registry->history;
    struct entries *revisions = &history->revisions;
    bool changed = json_array_size(draft->changes) > 0 || !revisions->newest;
    if (changed) {
        if (++registry->revision > 1)
            log_changes(draft, origin, registry->revision);
        add(revisions, registry->revision,
            write_entry(registry, draft, origin, registry->revision));
        history->returned_to = origin.returned_to;
    } else {
        draft_free(draft);
    }
    while (is_overfull(revisions))
        note_put(registry, note_name(drop_oldest(revisions)), NULL, NULL);
    if (changed || request)
        note_put_numbered(registry, note_name(revisions->newest->revision),
                          blob_ref(revisions->newest->json), request, word);
}

static void add_size(struct draft *draft, const char *executor, const char *key, uint32_t before,
                     uint32_t after)
{
    if (before != after)
        draft_add(draft, executor, key, json_sprintf("%u", before), json_sprintf("%u", after));
}

void history_note_resize(struct registry *registry, const char *executor, const char *source,
                         struct sizes before, struct sizes after)
{
    struct entries *resizes = &registry->history->resizes;
    struct draft draft = draft_new();
    add_size(&draft, executor, "core", before.core, after.core);
    add_size(&draft, executor, "max", before.max, after.max);
    add(resizes, registry->revision,
        write_entry(registry, &draft, (struct origin){.source = source}, 0));
    while (is_overfull(resizes))
        drop_oldest(resizes);
}

/* One is missing if the disk refused it or it was damaged. What it changed is then unknown. */
static struct entry *if_numbered(struct entry *entry, uint64_t revision)
{
    return entry && entry->revision == revision ? entry : NULL;
}

void history_walk(const struct registry *registry, bool (*visit)(void *context, json_t *entry),
                  void *context)
{
    bool wanted = true;
    for (struct entry *each = if_numbered(registry->history->revisions.newest, registry->revision);
         each && wanted; each = if_numbered(each->next, each->revision - 1)) {
        json_t *json = parse(each);
        wanted = visit(context, json);
        json_decref(json);
    }
}

uint64_t history_oldest_revision(const struct registry *registry)
{
    uint64_t oldest = registry->revision;
    for (struct entry *each = if_numbered(registry->history->revisions.newest, oldest); each;
         each = if_numbered(each->next, oldest - 1))
        oldest = each->revision;
    return oldest;
}

uint64_t history_returned_to(const struct registry *registry)
{
    return registry->history->returned_to;
}

/* Adds the entry as callers see it, if it says anything about `executor`. */
static void list_entry(json_t *list, const struct entry *entry, struct slice executor)
{
    if (executor.data &&
        !memmem(entry->json->data, entry->json->size, executor.data, executor.size))
        return;
    json_t *json = parse(entry), *changes = json_array(), *change;
    size_t i;
    json_array_foreach(json_object_get(json, "changes"), i, change) {
        struct slice name = slice_of(json_string_at(change, "executor") ?: "");
        if (!executor.data ||
            (name.size == executor.size && memcmp(name.data, executor.data, name.size) == 0))
            json_array_append(changes, change);
    }
    if (!executor.data || json_array_size(changes))
        json_array_append(list, json);
    json_object_set_new(json, "changes", changes);
    json_object_del(json, "undo");
    json_object_del(json, "removed");
    json_object_del(json, "of_one_executor");
    json_decref(json);
}

void registry_history(struct registry *registry, struct request *request, struct slice executor,
                      uint32_t limit)
{
    json_t *list = json_array();
    struct entry *revision = registry->history->revisions.newest;
    struct entry *resize = registry->history->resizes.newest;
    while ((revision || resize) && json_array_size(list) < limit) {
        bool resize_is_newer = resize && (!revision || resize->revision >= revision->revision);
        struct entry **newer = resize_is_newer ? &resize : &revision;
        list_entry(list, *newer, executor);
        *newer = (*newer)->next;
    }
    /* A removed executor still has a history. A name with none may be mistyped. */
    if (executor.data && json_array_size(list) == 0 &&
        !executor_for_request(registry, request, executor))
        json_decref(list);
    else
        answer_json(request, list);
}

static bool is_whole(struct slice value, uint64_t revision)
{
    json_t *json = json_loadb(value.data, value.size, 0, NULL);
    uint64_t proposed = json_count_at(json, "revision"); /* a shared store may have raised it */
    bool whole = proposed > 0 && proposed <= revision && json_string_at(json, "source") &&
                 json_is_array(json_object_get(json, "changes")) &&
                 json_is_object(json_object_get(json, "undo"));
    json_decref(json);
    return whole;
}

/* A damaged one stays on disk, so that its number is not used again. */
static void load(struct registry *registry, const char *name, struct slice value)
{
    uint64_t revision = strtoull(name, NULL, 10);
    if (is_whole(value, revision))
        add(&registry->history->revisions, revision, blob_new(value.data, value.size));
    else
        log_warning("the stored revision %s is damaged; no rollback goes past it", name);
    registry->revision = MAX(registry->revision, revision);
}

static int newest_first(const struct entry *a, const struct entry *b)
{
    return (a->revision < b->revision) - (a->revision > b->revision);
}

static void put_in_order(struct history *history)
{
    DL_SORT(history->revisions.newest, newest_first);
    json_t *latest = history->revisions.newest ? parse(history->revisions.newest) : NULL;
    history->returned_to = json_count_at(latest, "returned_to");
    json_decref(latest);
}

void history_load(struct registry *registry)
{
    struct history *history = registry->history = NEW(struct history);
    notes_load(registry, REVISION_NOTE, load);
    put_in_order(history);
}

static void follow(struct registry *registry, const char *name, struct slice value)
{
    struct entries *revisions = &registry->history->revisions;
    struct entry *known;
    uint64_t revision = strtoull(name, NULL, 10);
    DL_SEARCH_SCALAR(revisions->newest, known, revision, revision);
    if (!value.data || (known && known->json->size == value.size &&
                        memcmp(known->json->data, value.data, value.size) == 0))
        return;
    if (known)
        drop(revisions, known);
    load(registry, name, value);
    json_t *json = json_loadb(value.data, value.size, 0, NULL);
    registry->history->heard_of_force |= json_is_true(json_object_get(json, "forced"));
    log_info("revision %ju (%s) comes from %s", (uintmax_t)revision,
             json_string_at(json, "source") ?: "unknown", json_string_at(json, "host") ?: "a host");
    json_decref(json);
}

bool history_follow(struct registry *registry, const struct note *notes)
{
    struct history *history = registry->history;
    if (!notes)
        return false;
    history->heard_of_force = false;
    notes_follow(registry, notes, REVISION_NOTE, follow);
    put_in_order(history);
    while (is_overfull(&history->revisions))
        drop_oldest(&history->revisions);
    return history->heard_of_force;
}

static void free_entries(struct entries *entries)
{
    struct entry *entry, *next;
    DL_FOREACH_SAFE(entries->newest, entry, next) {
        blob_unref(entry->json);
        free(entry);
    }
}

void history_free(struct history *history)
{
    free_entries(&history->revisions);
    free_entries(&history->resizes);
    free(history);
}
