#include "daemon/tuning/tuning.h"

#include <stdio.h>

#include "daemon/registry/notes.h"
#include "daemon/registry/parents.h"

#define TUNING_NOTE "tuning:"

struct tuning tuning_over(const struct executor *executor, const struct settings_layer *file)
{
    if (!executor || !executor->tuning)
        return (struct tuning){.file = *file};
    struct tuning tuning = *executor->tuning;
    struct overlay changes = overlay_between(tuning.file_unknown ? file : &tuning.file, file);
    overlay_yield(&tuning.overlay, &changes);
    overlay_yield(&tuning.canary.overlay, &changes);
    tuning.file = *file;
    tuning.file_unknown = false;
    return tuning;
}

struct tuning tuning_of(const struct executor *executor)
{
    return tuning_over(executor, &executor->config->layer);
}

struct settings_layer tuning_layer(const struct tuning *tuning, bool for_canary)
{
    struct settings_layer layer = tuning->file;
    overlay_apply(&layer, &tuning->overlay);
    if (for_canary)
        overlay_apply(&layer, &tuning->canary.overlay);
    return layer;
}

bool tuning_has_canary(const struct tuning *tuning)
{
    return tuning && !overlay_is_empty(&tuning->canary.overlay);
}

static json_t *save(const struct executor *executor)
{
    const struct tuning *tuning = executor->tuning;
    if (!tuning)
        return NULL;
    const struct json_field fields[] = {
        {"file", executor->registry->fleet ? json_null() : layer_save(&tuning->file)},
        {"type", json_text_or_null(tuning->type)},
        {"overlay", overlay_save(&tuning->overlay)},
        {"rolled_back_to", json_count(tuning->rolled_back_to)},
        {"canary", overlay_save(&tuning->canary.overlay)},
        {"canary_members", json_incref(tuning->canary.members) ?: json_null()},
        {"canary_revision", json_count(tuning->canary.revision)},
    };
    return json_of_fields(fields, COUNT_OF(fields));
}

static void replace(struct executor *executor, const struct tuning *tuning, const char *type)
{
    struct tuning *copy = NULL;
    if (tuning_has_canary(tuning) || !overlay_is_empty(&tuning->overlay)) {
        copy = NEW(struct tuning);
        *copy = *tuning;
        snprintf(copy->type, sizeof copy->type, "%s", type);
        if (!tuning_has_canary(copy))
            copy->canary = (struct canary){0};
        if (overlay_is_empty(&copy->overlay))
            copy->rolled_back_to = 0;
        json_incref(copy->canary.members);
    }
    tuning_free(executor->tuning);
    executor->tuning = copy;
}

static const char *adopted_type(const struct executor *executor)
{
    return executor->adopted ? executor->config->name : "";
}

void tuning_set(struct executor *executor, const struct tuning *tuning)
{
    replace(executor, tuning, adopted_type(executor));
    json_t *saved = save(executor);
    note_put(executor->registry, format_string(TUNING_NOTE "%s", executor->name),
             blob_of_json(saved), NULL);
    json_decref(saved);
}

void tuning_follow_config(struct executor *executor)
{
    struct tuning *present = executor->tuning;
    if (!present)
        return;
    bool retyped = strcmp(present->type, adopted_type(executor)) != 0;
    /* A service that names another type is not the file's word. */
    if ((retyped && executor->adopted) || present->file_unknown)
        present->file = executor->config->layer;
    present->file_unknown = false;
    struct tuning tuning = tuning_of(executor);
    struct overlay changes = overlay_between(&present->file, &tuning.file);
    if (retyped || !overlay_is_empty(&changes) ||
        present->file.core_is_newer != tuning.file.core_is_newer)
        tuning_set(executor, &tuning);
}

void tuning_leave_config(struct executor *executor)
{
    if (executor->tuning && executor->registry->fleet)
        executor->tuning->file_unknown = true;
}

static void load(struct registry *registry, const char *name, struct slice value)
{
    json_t *saved = json_loadb(value.data, value.size, 0, NULL);
    struct tuning tuning = {
        .file = layer_load(json_object_get(saved, "file")),
        .file_unknown = registry->fleet,
        .overlay = overlay_load(json_object_get(saved, "overlay")),
        .rolled_back_to = json_count_at(saved, "rolled_back_to"),
        .canary = {overlay_load(json_object_get(saved, "canary")),
                   json_object_get(saved, "canary_members"),
                   json_count_at(saved, "canary_revision")},
    };
    if (!value.data || json_is_object(json_object_get(saved, "overlay"))) {
        replace(executor_named(registry, name), &tuning, json_string_at(saved, "type") ?: "");
    } else {
        log_warning("the stored overrides of %s are damaged, and are dropped", name);
        note_put(registry, format_string(TUNING_NOTE "%s", name), NULL, NULL);
    }
    json_decref(saved);
}

void tunings_load(struct registry *registry)
{
    notes_load(registry, TUNING_NOTE, load);
}

static void follow(struct registry *registry, const char *name, struct slice value, bool force)
{
    struct executor *executor = executor_named(registry, name);
    json_t *before = save(executor);
    load(registry, name, value);
    if (executor->config) {
        struct tuning tuning = tuning_of(executor);
        replace(executor, &tuning, adopted_type(executor));
    }
    json_t *after = save(executor);
    if (executor->config && before != after && !json_equal(before, after)) {
        executor->canary_changes++;
        executor_apply(executor, force);
        parents_review(registry);
    }
    json_decref(before);
    json_decref(after);
}

static void follow_gently(struct registry *registry, const char *name, struct slice value)
{
    follow(registry, name, value, false);
}

static void follow_at_once(struct registry *registry, const char *name, struct slice value)
{
    follow(registry, name, value, true);
}

void tunings_follow(struct registry *registry, const struct note *notes, bool force)
{
    notes_follow(registry, notes, TUNING_NOTE, force ? follow_at_once : follow_gently);
}

void tuning_free(struct tuning *tuning)
{
    if (tuning)
        json_decref(tuning->canary.members);
    free(tuning);
}
