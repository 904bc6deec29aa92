#include "common/settings_layer.h"

#include <inttypes.h>

#include "common/text.h"

void settings_layer_put(struct settings_layer *layer, enum setting_id id,
                        struct setting_value value)
{
    layer->stated[id] = true;
    layer->values[id] = value;
    if (id == SETTING_CORE || id == SETTING_MAX)
        layer->core_is_newer = id == SETTING_CORE;
    enum setting_id group = settings_group_of(id);
    if (group != SETTING_IDS)
        settings_layer_put(layer, group, (struct setting_value){.number = true});
}

static void explain_unknown_key(struct buffer *error, const char *key)
{
    struct suggestion suggestion = {.typed = key};
    settings_suggest(SETTING_IDS, &suggestion);
    buffer_append_string(error, "unknown setting \"");
    text_append_printable(error, (struct slice){key, strnlen(key, LONGEST_QUOTE)});
    buffer_append_string(error, "\"");
    if (suggestion.best)
        buffer_printf(error, "; did you mean %s?", suggestion.best);
    else
        buffer_append_string(error, "; a handler and its keys, type, allow, uses and overflow_to "
                                    "come only from the config file");
}

bool settings_layer_set(struct settings_layer *layer, const char *key, const char *text,
                        struct buffer *error)
{
    enum setting_id id = settings_find(SETTING_IDS, key);
    struct setting_value value;
    if (id == SETTING_IDS) {
        explain_unknown_key(error, key);
        return false;
    }
    if (!setting_parse(&settings_table[id], text, &value, error))
        return false;
    settings_layer_put(layer, id, value);
    return true;
}

void settings_layer_apply(struct settings_layer *layer, const struct settings_layer *newer)
{
    for (enum setting_id id = 0; id < SETTING_IDS; id++) {
        if (!newer->stated[id])
            continue;
        layer->stated[id] = true;
        layer->values[id] = newer->values[id];
    }
    if (newer->stated[SETTING_CORE] || newer->stated[SETTING_MAX])
        layer->core_is_newer = newer->core_is_newer;
}

struct setting_value settings_layer_get(const struct settings_layer *layer, enum setting_id id)
{
    if (layer->stated[id])
        return layer->values[id];
    if (id == SETTING_MAX) {
        struct setting_value core = settings_layer_get(layer, SETTING_CORE);
        if (core.cpus_times || core.number)
            return core;
    }
    return setting_default(&settings_table[id]);
}

bool settings_layer_differs(const struct settings_layer *a, const struct settings_layer *b,
                            enum setting_id id)
{
    return !setting_values_equal(settings_layer_get(a, id), settings_layer_get(b, id));
}

static void format_key(struct buffer *out, const struct settings_layer *layer, enum setting_id id)
{
    if (!layer->stated[id])
        return;
    buffer_printf(out, "%s=", settings_table[id].name);
    setting_format(out, &settings_table[id], layer->values[id]);
    buffer_append_string(out, "\n");
}

void settings_layer_format(struct buffer *out, const struct settings_layer *layer)
{
    format_key(out, layer, layer->core_is_newer ? SETTING_MAX : SETTING_CORE);
    format_key(out, layer, layer->core_is_newer ? SETTING_CORE : SETTING_MAX);
    for (enum setting_id id = SETTING_MAX + 1; id < SETTING_IDS; id++)
        if (settings_table[id].kind != VALUE_GROUP)
            format_key(out, layer, id);
    /* Last, because a member would turn its group back on. */
    for (enum setting_id id = 0; id < SETTING_IDS; id++)
        if (settings_table[id].kind == VALUE_GROUP)
            format_key(out, layer, id);
}

bool settings_layer_settle_pair(struct settings_layer *layer, uint32_t cpus, struct buffer *error)
{
    if (!layer->stated[SETTING_CORE] || !layer->stated[SETTING_MAX])
        return true;
    struct setting_value core = layer->values[SETTING_CORE], max = layer->values[SETTING_MAX];
    int64_t core_threads = setting_evaluate(&settings_table[SETTING_CORE], core, cpus);
    int64_t max_threads = setting_evaluate(&settings_table[SETTING_MAX], max, cpus);
    layer->core_is_newer = false;
    if (core_threads <= max_threads)
        return true;
    buffer_printf(error, "core (%" PRId64 ") is above max (%" PRId64 ")", core_threads,
                  max_threads);
    if (core.cpus_times || max.cpus_times)
        buffer_printf(error, " with N = %" PRIu32, cpus);
    buffer_append_string(error, "; lower core or raise max");
    return false;
}

static void reconcile(struct settings *settings, const struct settings_layer *layer, bool hosted)
{
    struct pool_settings *pool = &settings->pool;
    if (pool->core > pool->max)
        pool->core = pool->max = layer->core_is_newer ? pool->core : pool->max;
    pool->core_timeout = pool->core_timeout && pool->keep_alive_ns > 0;
    settings->retry.attempts = MAX(settings->retry.attempts, 1);
    settings->retry_stated = layer->stated[SETTING_RETRY];
    settings->durable = settings->durable && hosted;
    if (settings->durable)
        settings->queue_timeout_ns = NEVER;
    if (!hosted)
        settings->rate = (struct rate_settings){0};
}

struct settings settings_layer_resolve(const struct settings_layer *layer, uint32_t cpus,
                                       bool hosted)
{
    struct settings settings = {0};
    for (enum setting_id id = 0; id < SETTING_IDS; id++) {
        enum setting_id group = settings_group_of(id);
        if (group == SETTING_IDS || settings_layer_get(layer, group).number)
            setting_store(&settings_table[id], settings_layer_get(layer, id), cpus, &settings);
    }
    reconcile(&settings, layer, hosted);
    return settings;
}

const char *const settings_builtin_names[] = {"cpu", "io", "burst", NULL};

static const char *const builtin_types[][SETTING_IDS] = {
    {
        [SETTING_CORE] = "N+1",
        [SETTING_MAX] = "N+1",
        [SETTING_QUEUE] = "1000",
        [SETTING_REJECT] = "caller_runs",
    },
    {
        [SETTING_CORE] = "2N",
        [SETTING_MAX] = "4N",
        [SETTING_QUEUE] = "1000",
        [SETTING_REJECT] = "abort",
        [SETTING_GROW_AFTER] = "100ms",
    },
    {
        [SETTING_CORE] = "0",
        [SETTING_MAX] = "8N",
        [SETTING_QUEUE] = "N",
        [SETTING_REJECT] = "discard_oldest",
        [SETTING_GROW_AFTER] = "0s",
        [SETTING_DURABLE] = "false",
    },
};

const char *settings_layer_builtin(struct settings_layer *layer, const char *name)
{
    int type = spelling_find(name, settings_builtin_names);
    if (type < 0)
        return NULL;
    struct buffer unused = {0};
    *layer = (struct settings_layer){0};
    for (enum setting_id id = 0; id < SETTING_IDS; id++)
        if (builtin_types[type][id])
            settings_layer_set(layer, settings_table[id].name, builtin_types[type][id], &unused);
    buffer_free(&unused);
    return settings_builtin_names[type];
}
