#include "client/embedded/settings_text.h"

#include <stdlib.h>

#include "common/settings_layer.h"
#include "common/text.h"

#define SPACES " \t\n"

/* Cuts up `pair`. */
static bool set_pair(struct settings_layer *layer, char *pair, bool skip_unknown,
                     struct buffer *error)
{
    const char *key = strsep(&pair, "=");
    if (!pair) {
        buffer_append_string(error, "\"");
        text_append_printable(error, (struct slice){key, strnlen(key, LONGEST_QUOTE)});
        buffer_append_string(error, "\" is not key=value");
        return false;
    }
    if (skip_unknown && settings_find(SETTING_IDS, key) == SETTING_IDS)
        return true;
    return settings_layer_set(layer, key, pair, error);
}

static bool set_pairs(struct settings_layer *layer, struct slice text, bool from_daemon,
                      struct buffer *error)
{
    char *copy = strndup(text.data, text.size), *rest = copy, *pair;
    if (!copy) {
        error->failed = true;
        return false;
    }
    bool valid = true;
    while (valid && (pair = strsep(&rest, from_daemon ? "\n" : SPACES)))
        valid = !*pair || set_pair(layer, pair, from_daemon, error);
    free(copy);
    return valid;
}

bool settings_from_daemon(struct slice text, uint32_t cpus, struct settings *settings,
                          struct buffer *error)
{
    struct settings_layer layer = {0};
    if (!set_pairs(&layer, text, true, error))
        return false;
    *settings = settings_layer_resolve(&layer, cpus, false);
    return true;
}

/* Returns the text after the type, if it starts with one. */
static const char *read_type(const char *text, struct settings_layer *layer)
{
    text += strspn(text, SPACES);
    size_t size = strcspn(text, SPACES);
    char name[16] = "";
    memcpy(name, text, MIN(size, sizeof name - 1));
    return settings_layer_builtin(layer, name) ? text + size : text;
}

bool settings_from_caller(const char *text, uint32_t cpus, struct settings *settings,
                          struct buffer *error)
{
    struct settings_layer layer = {0}, stated = {0};
    if (!set_pairs(&stated, slice_of(read_type(text, &layer)), false, error) ||
        !settings_layer_settle_pair(&stated, cpus, error))
        return false;
    settings_layer_apply(&layer, &stated);
    *settings = settings_layer_resolve(&layer, cpus, false);
    return true;
}
