/* Settings as someone stated them: only some keys, and N still open. Types, executors and overrides
 * are layers, which are put on top of each other and then resolved for a number of CPUs. */
#pragma once

#include "common/settings.h"
#include "common/settings_table.h"

/* A zeroed layer states nothing. Layers own no memory, and are copied by assignment. */
struct settings_layer {
    bool stated[SETTING_IDS];
    bool core_is_newer; /* than max; where the two conflict, the older one yields */
    struct setting_value values[SETTING_IDS];
};

/* Stating a member of a group turns the group on. */
void settings_layer_put(struct settings_layer *layer, enum setting_id id,
                        struct setting_value value);
/* Takes a key such as max or retry.attempts. On failure leaves the layer alone, and appends what
 * is wrong and the fix to `error`. */
bool settings_layer_set(struct settings_layer *layer, const char *key, const char *text,
                        struct buffer *error);
/* Puts what `newer` states on top of `layer`. */
void settings_layer_apply(struct settings_layer *layer, const struct settings_layer *newer);

/* The stated value, or else the default. */
struct setting_value settings_layer_get(const struct settings_layer *layer, enum setting_id id);
bool settings_layer_differs(const struct settings_layer *a, const struct settings_layer *b,
                            enum setting_id id);

/* Appends a key=value line for each stated key. Setting them in that order rebuilds the layer. */
void settings_layer_format(struct buffer *out, const struct settings_layer *layer);

/* For keys that were stated at one time, so that neither is the newer: false, with the reason in
 * `error`, if core is above max. Otherwise max has the last word on hosts with another N. */
bool settings_layer_settle_pair(struct settings_layer *layer, uint32_t cpus, struct buffer *error);

/* Keys that mean nothing for this kind of executor have no effect. */
struct settings settings_layer_resolve(const struct settings_layer *layer, uint32_t cpus,
                                       bool hosted);

/* cpu, io and burst, then NULL. */
extern const char *const settings_builtin_names[];
/* Fills in a built-in type, and returns its usual spelling; or NULL if there is no such type. */
const char *settings_layer_builtin(struct settings_layer *layer, const char *name);
