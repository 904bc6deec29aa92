#include "daemon/tuning/overlay.h"

#include "daemon/base/memory.h"

#define CORE_IS_NEWER "core_is_newer"

static bool covers_a_size(const struct overlay *overlay)
{
    return overlay->covers[SETTING_CORE] || overlay->covers[SETTING_MAX];
}

struct overlay overlay_of_layer(const struct settings_layer *layer)
{
    return overlay_between(&(struct settings_layer){0}, layer);
}

struct overlay overlay_between(const struct settings_layer *from, const struct settings_layer *to)
{
    struct overlay overlay = {.layer = *to};
    for (enum setting_id id = 0; id < SETTING_IDS; id++)
        overlay.covers[id] =
            from->stated[id] != to->stated[id] ||
            (to->stated[id] && !setting_values_equal(from->values[id], to->values[id]));
    return overlay;
}

bool overlay_is_empty(const struct overlay *overlay)
{
    return !memchr(overlay->covers, true, sizeof overlay->covers);
}

void overlay_apply(struct settings_layer *layer, const struct overlay *overlay)
{
    for (enum setting_id id = 0; id < SETTING_IDS; id++) {
        if (!overlay->covers[id])
            continue;
        layer->stated[id] = overlay->layer.stated[id];
        layer->values[id] = overlay->layer.values[id];
    }
    if (covers_a_size(overlay))
        layer->core_is_newer = overlay->layer.core_is_newer;
}

void overlay_merge(struct overlay *overlay, const struct overlay *newer)
{
    overlay_apply(&overlay->layer, newer);
    for (enum setting_id id = 0; id < SETTING_IDS; id++)
        overlay->covers[id] |= newer->covers[id];
}

void overlay_yield(struct overlay *overlay, const struct overlay *file_changes)
{
    for (enum setting_id id = 0; id < SETTING_IDS; id++)
        overlay->covers[id] &= !file_changes->covers[id];
    if (covers_a_size(file_changes))
        overlay->layer.core_is_newer = file_changes->covers[SETTING_CORE];
}

json_t *setting_text(enum setting_id id, struct setting_value value)
{
    struct buffer text = {0};
    setting_format(&text, &settings_table[id], value);
    json_t *json = must(json_string(buffer_string(&text)));
    buffer_free(&text);
    return json;
}

json_t *overlay_to_json(const struct overlay *overlay)
{
    json_t *json = must(json_object());
    const struct settings_layer *layer = &overlay->layer;
    for (enum setting_id id = 0; id < SETTING_IDS; id++)
        if (overlay->covers[id])
            json_object_set_new(json, settings_table[id].name,
                                layer->stated[id] ? setting_text(id, layer->values[id])
                                                  : json_null());
    return json;
}

json_t *overlay_save(const struct overlay *overlay)
{
    json_t *json = overlay_to_json(overlay);
    if (overlay->layer.core_is_newer)
        json_object_set_new(json, CORE_IS_NEWER, json_true());
    return json;
}

struct overlay overlay_load(json_t *saved)
{
    struct overlay overlay = {0};
    struct buffer unused = {0};
    overlay.layer.core_is_newer = json_is_true(json_object_get(saved, CORE_IS_NEWER));
    for (enum setting_id id = 0; id < SETTING_IDS; id++) {
        json_t *value = json_object_get(saved, settings_table[id].name);
        overlay.layer.stated[id] =
            json_is_string(value) && setting_parse(&settings_table[id], json_string_value(value),
                                                   &overlay.layer.values[id], &unused);
        overlay.covers[id] = overlay.layer.stated[id] || json_is_null(value);
    }
    buffer_free(&unused);
    return overlay;
}

json_t *layer_save(const struct settings_layer *layer)
{
    struct overlay overlay = overlay_of_layer(layer);
    return overlay_save(&overlay);
}

struct settings_layer layer_load(json_t *saved)
{
    return overlay_load(saved).layer;
}
