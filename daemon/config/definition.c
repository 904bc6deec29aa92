#include "daemon/config/definition.h"

#include <strings.h>

#include "daemon/config/principals.h"

#define LONGEST_TYPE_CHAIN 32

struct type {
    const struct entry *entry;
    enum {
        TYPE_UNREAD,
        TYPE_READING,
        TYPE_READ
    } progress;
    unsigned ancestors;
    struct definition definition;
};

const char *const key_names[KEYS + 1] = {
    [KEY_TYPE] = "type",       [KEY_COMMAND] = "command",
    [KEY_WORKER] = "worker",   [KEY_PLUGIN] = "plugin",
    [KEY_HTTP] = "http",       [KEY_DIR] = "dir",
    [KEY_ENV] = "env",         [KEY_ENV_FILE] = "env_file",
    [KEY_HEADERS] = "headers", [KEY_UNIX_SOCKET] = "unix_socket",
    [KEY_CA_FILE] = "ca_file", [KEY_OVERFLOW_TO] = "overflow_to",
    [KEY_USES] = "uses",       [KEY_ALLOW] = "allow",
};

bool is_definition_key(const struct node *key)
{
    return find_key(key_names, key) >= 0 || settings_find(SETTING_IDS, key->text) != SETTING_IDS;
}

bool is_unset(const struct entry *entry)
{
    return !entry || node_is_null(entry->value) ||
           (entry->value->plain && strcasecmp(entry->value->text, "none") == 0);
}

/* The settings that one mapping states. */
struct stated {
    struct definition *definition;
    struct settings_layer layer;
};

static void read_table_setting(struct loader *loader, struct stated *stated, enum setting_id id,
                               const struct entry *entry);

static void read_group(struct loader *loader, struct stated *stated, enum setting_id group,
                       const struct node *members)
{
    settings_layer_put(&stated->layer, group, (struct setting_value){.number = true});
    for (const struct entry *member = members->entries; member; member = member->next) {
        enum setting_id id = settings_find(group, member->key->text);
        if (id != SETTING_IDS) {
            read_table_setting(loader, stated, id, member);
            continue;
        }
        struct suggestion suggestion = {.typed = member->key->text};
        struct buffer fix = {0};
        settings_suggest(group, &suggestion);
        buffer_printf(&fix, "%s takes ", settings_table[group].name);
        setting_describe(&fix, &settings_table[group]);
        report_unknown(loader, member->key, "unknown key", &suggestion, buffer_string(&fix));
        buffer_free(&fix);
    }
}

static void read_table_setting(struct loader *loader, struct stated *stated, enum setting_id id,
                               const struct entry *entry)
{
    const struct setting *setting = &settings_table[id];
    const struct entry **own = &stated->definition->own_settings[id];
    struct setting_value value;
    if (*own) {
        REPORT(loader, entry->key, "%s is also given on line %u; keep one of them", setting->name,
               (*own)->key->at.line);
    } else if (setting->kind == VALUE_GROUP && entry->value->kind == NODE_MAPPING) {
        read_group(loader, stated, id, entry->value);
    } else if (read_setting(loader, setting, entry->value, &value)) {
        settings_layer_put(&stated->layer, id, value);
        *own = entry;
    } else if (id == SETTING_DURABLE) {
        stated->definition->doubtful = true;
    }
}

static void read_key(struct loader *loader, struct definition *definition, enum key key,
                     const struct entry *entry)
{
    definition->keys[key] = definition->own_keys[key] = entry;
    if (key < KEY_COMMAND || key > KEY_HTTP)
        return;
    enum key other = (enum key)definition->handler.kind;
    if (definition->handler.kind != HANDLER_NONE && other != key && definition->own_keys[other])
        REPORT(loader, entry->key, "%s and %s are both handlers; keep one of them",
               key_names[other], key_names[key]);
    definition->handler.kind = (enum handler_kind)key;
}

static void report_unknown_key(struct loader *loader, struct definition *definition,
                               const struct node *key)
{
    struct suggestion suggestion = {.typed = key->text};
    settings_suggest(SETTING_IDS, &suggestion);
    suggest_words(&suggestion, key_names);
    fields_suggest(&suggestion, worker_fields);
    for (enum setting_id id = 0; id < SETTING_IDS; id++)
        if (spelling_matches(key->text, settings_short_name(id)))
            suggestion.best = settings_table[id].name;
    report_unknown(loader, key, "unknown key", &suggestion,
                   "remove it, or find the right one in docs/configuration.md");
    if (suggestion.best &&
        (strcmp(suggestion.best, "durable") == 0 || spelling_find(suggestion.best, key_names) >= 0))
        definition->doubtful = true;
}

static void read_entries(struct loader *loader, const struct node *mapping,
                         struct definition *definition)
{
    struct stated stated = {.definition = definition};
    for (const struct entry *entry = mapping->entries; entry; entry = entry->next) {
        int key = find_key(key_names, entry->key);
        enum setting_id id = settings_find(SETTING_IDS, entry->key->text);
        if (key >= 0)
            read_key(loader, definition, key, entry);
        else if (id != SETTING_IDS)
            read_table_setting(loader, &stated, id, entry);
        else if (!fields_read(loader, worker_fields, entry, &definition->handler))
            report_unknown_key(loader, definition, entry->key);
    }
    struct buffer error = {0};
    const struct entry *core = definition->own_settings[SETTING_CORE];
    if (core && !settings_layer_settle_pair(&stated.layer, loader->config->cpus, &error))
        REPORT(loader, core->value, "%s", buffer_string(&error));
    buffer_free(&error);
    settings_layer_apply(&definition->layer, &stated.layer);
}

static const char *inherit_builtin(struct definition *definition, const char *name)
{
    struct settings_layer builtin;
    const char *spelling = settings_layer_builtin(&builtin, name);
    if (spelling)
        settings_layer_apply(&definition->layer, &builtin);
    return spelling;
}

static void read_type(struct loader *loader, struct type *type, unsigned descendants);

static void report_unknown_type(struct loader *loader, const struct node *name)
{
    struct suggestion suggestion = {.typed = name->text};
    suggest_names(loader, &suggestion, loader->types);
    suggest_words(&suggestion, settings_builtin_names);
    report_unknown(loader, name, "unknown type", &suggestion,
                   "use cpu, io or burst, or define it under types");
}

/* `self` is the type being defined, or NULL for an executor. */
static bool inherit(struct loader *loader, struct definition *definition, const struct node *name,
                    struct type *self, unsigned descendants)
{
    struct type *type = names_get(loader->types, name->text);
    if ((!type || type == self) &&
        (definition->type_name = inherit_builtin(definition, name->text)))
        return true;
    if (!type) {
        report_unknown_type(loader, name);
        return false;
    }
    if (type->progress == TYPE_READING) {
        REPORT(loader, name, "type %.60s inherits from itself; base it on another", name->text);
        return false;
    }
    if (descendants < LONGEST_TYPE_CHAIN)
        read_type(loader, type, descendants + 1);
    if (type->progress != TYPE_READ || (self && type->ancestors + 1 >= LONGEST_TYPE_CHAIN)) {
        REPORT(loader, name, "more than %d types inherit from each other; shorten the chain",
               LONGEST_TYPE_CHAIN);
        return false;
    }
    if (self)
        self->ancestors = type->ancestors + 1;
    *definition = type->definition;
    memset(definition->own_keys, 0, sizeof definition->own_keys);
    memset(definition->own_settings, 0, sizeof definition->own_settings);
    definition->parent = &type->definition;
    definition->type_name = name->text;
    return true;
}

static void define(struct loader *loader, const struct entry *entry, struct definition *definition,
                   struct type *self, unsigned descendants)
{
    const struct node *mapping = read_mapping(loader, entry);
    const struct entry *type = mapping->entries;
    while (type && strcmp(type->key->text, key_names[KEY_TYPE]) != 0)
        type = type->next;
    check_name(loader, entry->key);
    *definition = (struct definition){.layer = loader->defaults};
    fields_set_defaults(worker_fields, &definition->handler);
    if (!type && self)
        inherit_builtin(definition, entry->key->text);
    if (type &&
        !(read_text(loader, type) && inherit(loader, definition, type->value, self, descendants)))
        definition->doubtful = true;
    read_entries(loader, mapping, definition);
}

static void read_type(struct loader *loader, struct type *type, unsigned descendants)
{
    if (type->progress != TYPE_UNREAD)
        return;
    type->progress = TYPE_READING;
    define(loader, type->entry, &type->definition, type, descendants);
    type->progress = TYPE_READ;
}

static void export_type(struct loader *loader, const char *name,
                        const struct definition *definition)
{
    struct config *config = loader->config;
    config->types[config->type_count++] = (struct executor_config){
        .name = must(strdup(name)),
        .type = must(strdup(name)),
        .settings = settings_layer_resolve(&definition->layer, config->cpus, false),
        .layer = definition->layer,
        .uses = NEW(char *),
        .allow = read_principals(loader, definition->keys[KEY_ALLOW]),
    };
}

static void export_types(struct loader *loader)
{
    size_t count = HASH_COUNT(loader->types);
    for (const char *const *name = settings_builtin_names; *name; name++)
        count++;
    loader->config->types = NEW_ARRAY(struct executor_config, count);
    for (const struct name *name = loader->types; name; name = name->hh.next)
        export_type(loader, name->text, &((struct type *)name->value)->definition);
    for (const char *const *name = settings_builtin_names; *name; name++) {
        struct definition builtin = {.layer = loader->defaults};
        export_type(loader, inherit_builtin(&builtin, *name), &builtin);
    }
}

void read_types(struct loader *loader, const struct entry *types)
{
    const struct node *mapping = read_mapping(loader, types);
    for (const struct entry *entry = mapping->entries; entry; entry = entry->next) {
        struct type *type = NEW(struct type);
        type->entry = entry;
        names_put(&loader->types, entry->key->text, type);
    }
    for (const struct name *name = loader->types; name; name = name->hh.next)
        read_type(loader, name->value, 0);
    export_types(loader);
}

void read_definition(struct loader *loader, const struct entry *entry,
                     struct definition *definition)
{
    define(loader, entry, definition, NULL, 0);
}
