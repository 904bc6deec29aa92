/* Puts changes into words. */
#include "daemon/tuning/history.h"

struct layer_change {
    const char *executor;
    struct settings_layer before, after;
    uint32_t cpus;
    bool of_canary; /* which no rollback brings back */
};

struct draft draft_new(void)
{
    return (struct draft){must(json_array()), must(json_object()), must(json_object()), false};
}

void draft_free(struct draft *draft)
{
    json_decref(draft->changes);
    json_decref(draft->undo);
    json_decref(draft->removed);
}

void draft_add(struct draft *draft, const char *executor, const char *key, json_t *before,
               json_t *after)
{
    const struct json_field fields[] = {
        {"executor", json_text_or_null(executor)},
        {"key", json_text_or_null(key)},
        {"before", before ?: json_null()},
        {"after", after ?: json_null()},
    };
    json_array_append_new(draft->changes, json_of_fields(fields, COUNT_OF(fields)));
}

json_t *draft_undo_of(struct draft *draft, const char *executor, const struct tuning *before)
{
    if (!json_object_get(draft->undo, executor)) {
        struct settings_layer layer = tuning_layer(before, false);
        json_object_set_new(draft->undo, executor, layer_save(&layer));
    }
    return json_object_get(draft->undo, executor);
}

/* Takes over the values, as draft_add() does. */
static void add_if_changed(struct draft *draft, const char *executor, const char *key,
                           json_t *before, json_t *after)
{
    if (before != after && !json_equal(before, after))
        draft_add(draft, executor, key, json_incref(before), json_incref(after));
    json_decref(before);
    json_decref(after);
}

/* The value that counts, or NULL for a member of a group that is off. */
static json_t *value_in_effect(const struct settings_layer *layer, enum setting_id id,
                               uint32_t cpus)
{
    enum setting_id group = settings_group_of(id);
    if (group != SETTING_IDS && !settings_layer_get(layer, group).number)
        return NULL;
    /* Unless it is stated, only durable tasks are retried. */
    if (id == SETTING_RETRY && !layer->stated[id])
        return json_string("default");
    if (id == SETTING_CORE || id == SETTING_MAX) {
        const struct setting *core = &settings_table[SETTING_CORE];
        if (setting_evaluate(core, settings_layer_get(layer, SETTING_CORE), cpus) >
            setting_evaluate(&settings_table[SETTING_MAX], settings_layer_get(layer, SETTING_MAX),
                             cpus))
            id = layer->core_is_newer ? SETTING_CORE : SETTING_MAX;
    }
    return setting_text(id, settings_layer_get(layer, id));
}

static void add_layers(struct draft *draft, const struct layer_change *change)
{
    size_t count = json_array_size(draft->changes);
    struct overlay difference = overlay_between(&change->before, &change->after);
    if (overlay_is_empty(&difference) &&
        change->before.core_is_newer == change->after.core_is_newer)
        return;
    for (enum setting_id id = 0; id < SETTING_IDS; id++)
        add_if_changed(draft, change->executor, settings_table[id].name,
                       value_in_effect(&change->before, id, change->cpus),
                       value_in_effect(&change->after, id, change->cpus));
    for (size_t i = count; change->of_canary && i < json_array_size(draft->changes); i++)
        json_object_set_new(json_array_get(draft->changes, i), "canary", json_true());
    if (!change->of_canary && json_array_size(draft->changes) > count)
        json_object_set_new(draft->undo, change->executor, layer_save(&change->before));
}

static json_t *members_text(const struct tuning *tuning)
{
    if (!tuning_has_canary(tuning))
        return NULL;
    struct buffer text = {0};
    const char *name;
    json_t *unused;
    json_object_foreach(tuning->canary.members, name, unused) {
        buffer_printf(&text, "%s%s", text.size ? "," : "", name);
    }
    json_t *json = json_text_or_null(buffer_string(&text));
    buffer_free(&text);
    return json;
}

void draft_add_tunings(struct draft *draft, const char *executor, const struct tuning *before,
                       const struct tuning *after, uint32_t cpus)
{
    add_layers(draft, &(struct layer_change){executor, tuning_layer(before, false),
                                             tuning_layer(after, false), .cpus = cpus});
    if (tuning_has_canary(before) || tuning_has_canary(after))
        add_layers(draft,
                   &(struct layer_change){executor, tuning_layer(before, true),
                                          tuning_layer(after, true), cpus, .of_canary = true});
    add_if_changed(draft, executor, "canary", members_text(before), members_text(after));
}

void draft_add_edits(struct draft *draft, const char *executor, const struct tuning *before,
                     const struct tuning *after)
{
    struct overlay edited = overlay_between(&after->file, &before->file);
    if (overlay_is_empty(&edited))
        return;
    /* Even if it changes nothing here, it ends those keys' overrides on the other hosts. */
    if (!json_object_get(draft->undo, executor)) {
        for (enum setting_id id = 0; id < SETTING_IDS; id++)
            if (edited.covers[id])
                draft_add(draft, executor, settings_table[id].name,
                          setting_text(id, settings_layer_get(&before->file, id)),
                          setting_text(id, settings_layer_get(&after->file, id)));
    }
    json_object_set_new(draft_undo_of(draft, executor, before), UNDO_EDITED, overlay_save(&edited));
}
