/* Configs are compared as snapshots: JSON without secrets, so that the last one can be stored and
 * what changed while the daemon was stopped is in the history too. */
#include "daemon/tuning/file_changes.h"

#include <xxhash.h>

#include "daemon/registry/fleet.h"
#include "daemon/registry/notes.h"
#include "daemon/tuning/history.h"
#include "daemon/tuning/tuning.h"

#define SNAPSHOT_NOTE "config"

/* A webhook's path is often its secret. */
static json_t *hide_path(json_t *keys)
{
    const char *url = json_string_at(keys, "http"), *host = url ? strstr(url, "//") : NULL;
    const char *path = host ? strchr(host + 2, '/') : NULL;
    if (path && path[1])
        json_object_set_new(keys, "http", json_sprintf("%.*s/(hidden)", (int)(path - url), url));
    return keys;
}

static json_t *snapshot_executor(const struct executor_config *config, bool adopted)
{
    return json_pack("{sososb}", "keys", hide_path(executor_keys_to_json(config)), "layer",
                     layer_save(&config->layer), "adopted", adopted);
}

static json_t *snapshot(const struct registry *registry, const struct config *config)
{
    json_t *executors = json_object();
    for (struct executor *each = registry->executors; each; each = each->hh.next) {
        const struct executor_config *type =
            each->adopted ? config_find_type(config, each->config->type) : NULL;
        if (type)
            json_object_set_new(executors, each->name, snapshot_executor(type, true));
    }
    for (size_t i = 0; i < config->executor_count; i++)
        json_object_set_new(executors, config->executors[i].name,
                            snapshot_executor(&config->executors[i], false));
    return json_pack("{soso}", "keys", daemon_keys_to_json(config), "executors", executors);
}

static json_t *as_text(json_t *value)
{
    if (!value || json_is_null(value) || json_is_string(value))
        return json_incref(value);
    char *text = must(json_dumps(value, JSON_ENCODE_ANY));
    json_t *json = json_string(text);
    free(text);
    return json;
}

static void compare_keys(struct draft *draft, const char *executor, const char *prefix,
                         json_t *before, json_t *after)
{
    json_t *keys = json_object(), *unused;
    const char *key;
    json_object_update(keys, before);
    json_object_update(keys, after);
    json_object_foreach(keys, key, unused) {
        json_t *old = json_object_get(before, key) ?: json_null();
        json_t *new = json_object_get(after, key) ?: json_null();
        if (json_equal(old, new))
            continue;
        bool nested = json_is_object(old) || json_is_object(new);
        char *path = format_string("%s%s%s", prefix, key, nested ? "." : "");
        if (nested)
            compare_keys(draft, executor, path, old, new);
        else
            draft_add(draft, executor, path, as_text(old), as_text(new));
        free(path);
    }
    json_decref(keys);
}

static void compare_executor(struct draft *draft, const struct registry *registry, const char *name,
                             json_t *before, json_t *after, uint32_t cpus)
{
    const struct executor *executor = executor_find(registry, slice_of(name));
    if (json_is_true(json_object_get(before ?: after, "adopted")) && (!before || !after))
        return;
    struct settings_layer old_file = layer_load(json_object_get(before, "layer"));
    struct settings_layer new_file = layer_load(json_object_get(after, "layer"));
    struct tuning old = tuning_over(executor, &old_file), new = tuning_over(executor, &new_file);
    if (!after) {
        struct settings_layer last = tuning_layer(&old, false);
        json_object_set_new(draft->removed, name, layer_save(&last));
    }
    if (!before || !after) {
        draft_add(draft, name, "executor", NULL, json_string(after ? "added" : "removed"));
        return;
    }
    draft_add_tunings(draft, name, &old, &new, cpus);
    if (registry->fleet)
        draft_add_edits(draft, name, &old, &new);
    compare_keys(draft, name, "", json_object_get(before, "keys"), json_object_get(after, "keys"));
}

static void compare_secrets(struct draft *draft, const struct registry *registry,
                            const struct config *config)
{
    for (size_t i = 0; i < config->executor_count; i++) {
        const struct executor_config *new = &config->executors[i];
        const struct executor *executor = executor_find(registry, slice_of(new->name));
        if (executor && executor->config &&
            handler_secrets_differ(&executor->config->handler, &new->handler))
            draft_add(draft, new->name, "secrets", json_string("(hidden)"),
                      json_string("(changed)"));
    }
}

static struct draft compare(const struct registry *registry, const struct config *config,
                            json_t *before, json_t *after)
{
    json_t *old = json_object_get(before, "executors"), *new = json_object_get(after, "executors");
    json_t *value;
    const char *name;
    struct draft draft = draft_new();
    if (before)
        compare_keys(&draft, NULL, "", json_object_get(before, "keys"),
                     json_object_get(after, "keys"));
    json_object_foreach(new, name, value) {
        if (!json_equal(json_object_get(old, name), value))
            compare_executor(&draft, registry, name, json_object_get(old, name), value,
                             config->cpus);
    }
    json_object_foreach(old, name, value) {
        if (!json_object_get(new, name))
            compare_executor(&draft, registry, name, value, NULL, config->cpus);
    }
    compare_secrets(&draft, registry, config);
    return draft;
}

static void end_tunings_of_removed(struct registry *registry, const struct draft *draft)
{
    const char *name;
    json_t *unused;
    json_object_foreach(draft->removed, name, unused) {
        struct executor *executor = executor_find(registry, slice_of(name));
        if (executor && executor->tuning)
            tuning_set(executor, &(struct tuning){0});
    }
}

struct stored_snapshot {
    const char *note;
    json_t *json;
};

static void load_if_snapshot(void *context, const char *name, struct slice value)
{
    struct stored_snapshot *stored = context;
    if (!stored->json && strcmp(name, stored->note) == 0)
        stored->json = json_loadb(value.data, value.size, 0, NULL);
}

/* In a shared store, each host has its own. */
static char *snapshot_note(const struct registry *registry, const struct config *config)
{
    if (!registry->fleet)
        return format_string(SNAPSHOT_NOTE);
    char *host = fleet_host_name();
    uint64_t hash = XXH64(config->socket, strlen(config->socket), XXH64(host, strlen(host), 0));
    free(host);
    return format_string(SNAPSHOT_NOTE ":%016jx", (uintmax_t)hash);
}

/* So that a key which changed while this host was stopped ends its override too. */
static void recall_files_of_tunings(struct registry *registry, const json_t *stored)
{
    json_t *executors = json_object_get(stored, "executors");
    for (struct executor *each = registry->executors; each; each = each->hh.next) {
        json_t *layer = json_object_get(json_object_get(executors, each->name), "layer");
        if (layer && each->tuning && each->tuning->file_unknown) {
            each->tuning->file = layer_load(layer);
            each->tuning->file_unknown = false;
        }
    }
}

/* Of the config in force or, at a start, of the one before it. NULL if there never was one. */
static json_t *previous_snapshot(struct registry *registry, const char *note)
{
    if (registry->config)
        return snapshot(registry, registry->config);
    struct stored_snapshot stored = {.note = note};
    store_each_note(registry->store, load_if_snapshot, &stored);
    recall_files_of_tunings(registry, stored.json);
    return stored.json;
}

void file_changes_record(struct registry *registry, const struct config *config,
                         const struct caller *caller)
{
    char *note = snapshot_note(registry, config);
    json_t *before = previous_snapshot(registry, note), *after = snapshot(registry, config);
    /* A host that joins others changes nothing, and one that drops an executor not theirs. */
    bool joins = registry->fleet && registry->revision && !before;
    struct draft draft = joins ? draft_new() : compare(registry, config, before, after);
    if (!registry->fleet)
        end_tunings_of_removed(registry, &draft);
    history_commit(registry, &draft, (struct origin){"file", .caller = caller}, NULL, NULL);
    /* Every reload writes it, in case the last write failed. */
    if (registry->config || !json_equal(before, after))
        note_put(registry, must(strdup(note)), blob_of_json(after), NULL);
    free(note);
    json_decref(before);
    json_decref(after);
}

void registry_diff(struct registry *registry, struct request *request, const struct config *config)
{
    char *refusal = registry_why_not_in_force(registry, config);
    if (refusal) {
        answer_error(request, "ERR", "%s", refusal);
        free(refusal);
        return;
    }
    json_t *before = snapshot(registry, registry->config), *after = snapshot(registry, config);
    struct draft draft = compare(registry, config, before, after);
    answer_json(request, json_incref(draft.changes));
    draft_free(&draft);
    json_decref(before);
    json_decref(after);
}
