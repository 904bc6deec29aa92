/* The top level of the file. A load goes from bytes (file.c) to a tree (document.c), to types and
 * executors as layers of settings (definition.c), to the resolved executors (executors.c). */
#include "daemon/config/config.h"

#include <errno.h>

#include "common/cpus.h"
#include "common/paths.h"
#include "daemon/config/database.h"
#include "daemon/config/definition.h"
#include "daemon/config/env_file.h"
#include "daemon/config/file.h"
#include "daemon/config/principals.h"
#include "daemon/config/source.h"
#include "daemon/config/string_list.h"

enum top_key {
    TOP_SOCKET,
    TOP_DATABASE,
    TOP_SOCKET_GROUP,
    TOP_ADMINS,
    TOP_LISTEN,
    TOP_KILL_AFTER,
    TOP_ALERTS,
    TOP_RESOURCES,
    TOP_TYPES,
    TOP_EXECUTORS,
    TOP_KEYS
};

const char *const top_names[TOP_KEYS + 1] = {
    [TOP_SOCKET] = "socket", [TOP_DATABASE] = "database",     [TOP_SOCKET_GROUP] = "socket_group",
    [TOP_ADMINS] = "admins", [TOP_KILL_AFTER] = "kill_after", [TOP_RESOURCES] = "resources",
    [TOP_TYPES] = "types",   [TOP_EXECUTORS] = "executors",   [TOP_ALERTS] = "alerts",
    [TOP_LISTEN] = "listen",
};

static void report_unknown_key(struct loader *loader, const struct node *key)
{
    struct suggestion suggestion = {.typed = key->text};
    suggest_words(&suggestion, top_names);
    fields_suggest(&suggestion, daemon_fields);
    if (is_definition_key(key))
        REPORT(loader, key, "%s is no top-level key; indent it under an executor or a type%s",
               key->text, strcmp(key->text, "type") == 0 ? ", or did you mean types?" : "");
    else
        report_unknown(loader, key, "unknown key", &suggestion,
                       "an executor goes under executors, and a key for anchors begins with x-");
}

const struct setting resource_setting = {"a resource's limit", VALUE_PER_CPU, .least = 1,
                                         .most = LARGEST_COUNT,
                                         .help = "Most running tasks that use the resource"};

static void read_resources(struct loader *loader, const struct entry *resources)
{
    struct config *config = loader->config;
    const struct node *mapping = read_mapping(loader, resources);
    config->resources = NEW_ARRAY(struct resource_config, node_entry_count(mapping));
    for (const struct entry *entry = mapping->entries; entry; entry = entry->next) {
        struct resource_config *resource = &config->resources[config->resource_count++];
        struct setting_value value;
        check_name(loader, entry->key);
        resource->name = must(strdup(entry->key->text));
        if (read_setting(loader, &resource_setting, entry->value, &value))
            resource->limit = setting_evaluate(&resource_setting, value, config->cpus);
        names_put(&loader->resources, resource->name, resource);
    }
}

static char *default_path(struct loader *loader, enum top_key key)
{
    /* The system units set these, as their users have no XDG folders. */
    const char *given =
        getenv(key == TOP_SOCKET ? "EXECUTORD_DEFAULT_SOCKET" : "EXECUTORD_DEFAULT_DATABASE");
    if (given && *given)
        return path_join(loader->folder, given);
    char *path = key == TOP_SOCKET ? paths_default_socket() : paths_default_database();
    if (!path)
        problems_add(loader->problems, FILE_START,
                     "without HOME there is no default %s; add the top-level key %s",
                     top_names[key], top_names[key]);
    return path;
}

static void read_daemon_keys(struct loader *loader, const struct entry *const keys[TOP_KEYS])
{
    struct config *config = loader->config;
    config->socket = keys[TOP_SOCKET] ? read_socket_path(loader, keys[TOP_SOCKET])
                                      : default_path(loader, TOP_SOCKET);
    if (keys[TOP_DATABASE])
        read_database(loader, keys[TOP_DATABASE]);
    else
        config->database = default_path(loader, TOP_DATABASE);
    config->state_path = config->database_url ? format_string("%s-host", config->socket ?: "")
                                              : must(strdup(config->database ?: ""));
    config->socket_group = read_group_id(loader, keys[TOP_SOCKET_GROUP]);
    config->admins = read_principals(loader, keys[TOP_ADMINS]);
    config->listen = read_listen(loader, keys[TOP_LISTEN]);
    struct setting_value value;
    if (keys[TOP_KILL_AFTER] && read_setting(loader, &settings_table[SETTING_KILL_AFTER],
                                             keys[TOP_KILL_AFTER]->value, &value))
        settings_layer_put(&loader->defaults, SETTING_KILL_AFTER, value);
}

static void read_top_level(struct loader *loader, const struct node *root)
{
    const struct entry *keys[TOP_KEYS] = {0};
    if (root->kind != NODE_MAPPING) {
        REPORT(loader, root, "the file must be a mapping; begin with a line such as executors:");
        return;
    }
    fields_set_defaults(daemon_fields, loader->config);
    for (const struct entry *entry = root->entries; entry; entry = entry->next) {
        int key = find_key(top_names, entry->key);
        if (key >= 0)
            keys[key] = entry;
        else if (strncmp(entry->key->text, "x-", 2) != 0 &&
                 !fields_read(loader, daemon_fields, entry, loader->config))
            report_unknown_key(loader, entry->key);
    }
    read_daemon_keys(loader, keys);
    read_resources(loader, keys[TOP_RESOURCES]);
    read_types(loader, keys[TOP_TYPES]);
    read_executors(loader, keys[TOP_EXECUTORS]);
    read_alerts(loader, keys[TOP_ALERTS]);
}

static void read_content(struct config *config, const char *absolute_path, struct slice content,
                         struct problems *problems)
{
    struct loader loader = {config, problems, .folder = path_folder(absolute_path)};
    struct document document = document_parse(content, problems);
    if (document.root)
        read_top_level(&loader, document.root);
    document_free(&document);
    names_free(loader.types, free);
    names_free(loader.resources, NULL);
    names_free(loader.env_files, env_file_free);
    names_free(loader.accounts, free);
    free(loader.folder);
}

struct config *config_parse(const char *path, const struct config_source *source,
                            struct buffer *errors)
{
    struct problems problems = {0};
    struct config *config = NEW(struct config);
    config->cpus = cpus_usable();
    char *absolute_path = path_absolute(path);
    if (!absolute_path || source->error)
        problems_add(&problems, FILE_START, "cannot read the file: %s",
                     file_error_text(absolute_path ? source->error : -errno));
    else
        read_content(config, absolute_path,
                     (struct slice){source->content.data, source->content.size}, &problems);
    free(absolute_path);
    if (!problems.count)
        return config;
    problems_finish(&problems, path, errors);
    config_free(config);
    return NULL;
}

struct config *config_load(const char *path, struct buffer *errors)
{
    struct config_source source = {0};
    source.error = file_read(path, &source.content);
    struct config *config = config_parse(path, &source, errors);
    buffer_free(&source.content);
    return config;
}

const struct executor_config *config_find_type(const struct config *config, const char *name)
{
    int builtin = spelling_find(name, settings_builtin_names);
    for (size_t i = 0; i < config->type_count; i++)
        if (strcmp(config->types[i].name, name) == 0)
            return &config->types[i];
    return builtin < 0 ? NULL : config_find_type(config, settings_builtin_names[builtin]);
}

static void free_principals(struct principals *principals)
{
    free(principals->users);
    free(principals->groups);
}

static void free_executor(struct executor_config *executor)
{
    free(executor->name);
    free(executor->type);
    free(executor->overflow_to);
    string_list_free(executor->uses);
    free_principals(&executor->allow);
    handler_config_free(&executor->handler);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->executor_count; i++)
        free_executor(&config->executors[i]);
    for (size_t i = 0; i < config->resource_count; i++)
        free(config->resources[i].name);
    for (size_t i = 0; i < config->type_count; i++)
        free_executor(&config->types[i]);
    free(config->types);
    free(config->executors);
    free(config->resources);
    free_principals(&config->admins);
    free(config->alerts.deliver_to);
    free(config->socket);
    free(config->database);
    free(config->database_url);
    free(config->state_path);
    free(config);
}
