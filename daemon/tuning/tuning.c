#include "daemon/tuning/tuning.h"

#include "daemon/registry/notes.h"

#define TUNING_NOTE "tuning:"

struct tuning tuning_over(const struct executor *executor, const struct settings_layer *file)
{
    if (!executor || !executor->tuning)
        return (struct tuning){.file = *file};
    struct tuning tuning = *executor->tuning;
    struct overlay changes = overlay_between(&tuning.file, file);
    overlay_yield(&tuning.overlay, &changes);
    overlay_yield(&tuning.canary.overlay, &changes);
    tuning.file = *file;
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

static json_t *save(const struct tuning *tuning)
{
    if (!tuning)
        return NULL;
    const struct json_field fields[] = {
        {"file", layer_save(&tuning->file)},
        {"overlay", overlay_save(&tuning->overlay)},
        {"rolled_back_to", json_count(tuning->rolled_back_to)},
        {"canary", overlay_save(&tuning->canary.overlay)},
        {"canary_members", json_incref(tuning->canary.members) ?: json_null()},
        {"canary_revision", json_count(tuning->canary.revision)},
    };
    return json_of_fields(fields, COUNT_OF(fields));
}

static void replace(struct executor *executor, const struct tuning *tuning)
{
    struct tuning *copy = NULL;
    if (tuning_has_canary(tuning) || !overlay_is_empty(&tuning->overlay)) {
        copy = NEW(struct tuning);
        *copy = *tuning;
        if (!tuning_has_canary(copy))
            copy->canary = (struct canary){0};
        if (overlay_is_empty(&copy->overlay))
            copy->rolled_back_to = 0;
        json_incref(copy->canary.members);
    }
    tuning_free(executor->tuning);
    executor->tuning = copy;
}

void tuning_set(struct executor *executor, const struct tuning *tuning)
{
    json_t *before = save(executor->tuning);
    replace(executor, tuning);
    json_t *after = save(executor->tuning);
    if (before != after && !json_equal(before, after))
        note_put(executor->registry, format_string(TUNING_NOTE "%s", executor->name),
                 blob_of_json(after), NULL);
    json_decref(before);
    json_decref(after);
}

static void load(struct registry *registry, const char *name, struct slice value)
{
    json_t *saved = json_loadb(value.data, value.size, 0, NULL);
    struct tuning tuning = {
        .file = layer_load(json_object_get(saved, "file")),
        .overlay = overlay_load(json_object_get(saved, "overlay")),
        .rolled_back_to = json_count_at(saved, "rolled_back_to"),
        .canary = {overlay_load(json_object_get(saved, "canary")),
                   json_object_get(saved, "canary_members"),
                   json_count_at(saved, "canary_revision")},
    };
    replace(executor_named(registry, name), &tuning);
    json_decref(saved);
}

void tunings_load(struct registry *registry)
{
    notes_load(registry, TUNING_NOTE, load);
}

void tuning_free(struct tuning *tuning)
{
    if (tuning)
        json_decref(tuning->canary.members);
    free(tuning);
}
