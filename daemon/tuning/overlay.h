/* Settings that lie on top of the file's. Pure. */
#pragma once

#include <jansson.h>

#include "common/settings_layer.h"

/* A covered key that the layer does not state hides the file's value, and leaves the default.
 * A zeroed overlay is empty. */
struct overlay {
    bool covers[SETTING_IDS];
    struct settings_layer layer;
};

struct overlay overlay_of_layer(const struct settings_layer *layer);
/* What turns `from` into `to`. */
struct overlay overlay_between(const struct settings_layer *from, const struct settings_layer *to);
bool overlay_is_empty(const struct overlay *overlay);

void overlay_apply(struct settings_layer *layer, const struct overlay *overlay);
void overlay_merge(struct overlay *overlay, const struct overlay *newer);
/* Gives up the keys on which the file has had a newer word. */
void overlay_yield(struct overlay *overlay, const struct overlay *file_changes);

/* Each key with its value as text, or null. */
json_t *overlay_to_json(const struct overlay *overlay);
/* These also keep which of core and max is the newer. Loading takes NULL. */
json_t *overlay_save(const struct overlay *overlay);
struct overlay overlay_load(json_t *saved);
json_t *layer_save(const struct settings_layer *layer);
struct settings_layer layer_load(json_t *saved);

json_t *setting_text(enum setting_id id, struct setting_value value);
