/* The config as JSON, under the file's own keys. Counts and sizes are numbers, durations and
 * rates are text with a unit, and none is null. */
#include <curl/curl.h>

#include "common/text.h"
#include "daemon/config/definition.h"

#define HIDDEN "(hidden)"

static void put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) < 0)
        out_of_memory();
}

static void append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) < 0)
        out_of_memory();
}

/* Paths need not be UTF-8. */
static json_t *text_to_json(const char *text)
{
    if (!text)
        return json_null();
    struct buffer valid = {0};
    text_append_utf8(&valid, slice_of(text));
    json_t *json = json_string(buffer_string(&valid));
    buffer_free(&valid);
    return json;
}

static json_t *value_to_json(const struct setting *setting, const void *owner)
{
    struct setting_value value = setting_load(setting, owner);
    bool is_word = setting_is_word(setting, value);
    if (is_word && setting_text_is_none(setting->word))
        return json_null();
    if (setting->kind == VALUE_GROUP)
        return json_object();
    if (setting->kind == VALUE_BOOLEAN)
        return json_boolean(value.number);
    if (!is_word && (setting->kind == VALUE_COUNT || setting->kind == VALUE_PER_CPU ||
                     setting->kind == VALUE_SIZE))
        return json_integer(value.number);
    struct buffer text = {0};
    setting_format(&text, setting, value);
    json_t *json = json_string(buffer_string(&text));
    buffer_free(&text);
    return json;
}

json_t *settings_to_json(const struct settings *settings)
{
    json_t *json = must(json_object());
    for (enum setting_id id = 0; id < SETTING_IDS; id++) {
        enum setting_id group = settings_group_of(id);
        json_t *parent =
            group == SETTING_IDS ? json : json_object_get(json, settings_table[group].name);
        if (json_is_object(parent))
            put(parent, settings_short_name(id), value_to_json(&settings_table[id], settings));
    }
    return json;
}

static void put_fields(json_t *json, const struct setting *table, const void *owner)
{
    for (; table->name; table++)
        put(json, table->name, value_to_json(table, owner));
}

static json_t *list_to_json(char *const *list)
{
    json_t *json = json_array();
    while (*list)
        append(json, text_to_json(*list++));
    return json;
}

/* Shows only the names, which end at the separator. */
static json_t *secrets_to_json(char *const *list, const char *separator)
{
    json_t *json = json_object();
    for (; *list; list++) {
        char *name = must(strndup(*list, strcspn(*list, separator)));
        put(json, name, json_string(HIDDEN));
        free(name);
    }
    return json;
}

static void hide_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    if (curl_url_get(url, part, &text, 0) == CURLUE_OK)
        curl_url_set(url, part, HIDDEN, 0);
    curl_free(text);
}

static json_t *url_to_json(const char *text)
{
    CURLU *url = must(curl_url());
    char *shown = NULL;
    curl_url_set(url, CURLUPART_URL, text, 0);
    hide_part(url, CURLUPART_USER);
    hide_part(url, CURLUPART_PASSWORD);
    hide_part(url, CURLUPART_QUERY);
    curl_url_get(url, CURLUPART_URL, &shown, 0);
    json_t *json = text_to_json(shown);
    curl_free(shown);
    curl_url_cleanup(url);
    return json;
}

const char *handler_kind_name(enum handler_kind kind)
{
    return kind == HANDLER_NONE ? "embedded" : key_names[kind];
}

static void put_handler(json_t *json, const struct handler_config *handler)
{
    const char *kind = handler_kind_name(handler->kind);
    put(json, "handler", json_string(kind));
    if (handler->kind == HANDLER_NONE)
        return;
    if (handler->kind == HANDLER_HTTP) {
        put(json, kind, url_to_json(handler->url));
        put(json, "headers", secrets_to_json(handler->headers, ":"));
        put(json, "unix_socket", text_to_json(handler->unix_socket));
        put(json, "ca_file", text_to_json(handler->ca_file));
    } else {
        put(json, kind,
            handler->plugin ? text_to_json(handler->plugin) : list_to_json(handler->argv));
    }
    if (handler->kind == HANDLER_WORKER)
        put_fields(json, worker_fields, handler);
    put(json, "dir", text_to_json(handler->dir));
    put(json, "env", secrets_to_json(handler->env, "="));
}

static json_t *principals_to_json(const struct principals *principals)
{
    if (!principals->stated)
        return json_null();
    json_t *json = json_array();
    for (size_t i = 0; i < principals->user_count; i++)
        append(json, json_integer(principals->users[i]));
    for (size_t i = 0; i < principals->group_count; i++)
        append(json, json_sprintf("@%u", principals->groups[i]));
    return json;
}

json_t *executor_keys_to_json(const struct executor_config *executor)
{
    json_t *json = json_object();
    put(json, "type", text_to_json(executor->type));
    put_handler(json, &executor->handler);
    put(json, "overflow_to", text_to_json(executor->overflow_to));
    put(json, "uses", list_to_json(executor->uses));
    put(json, "allow", principals_to_json(&executor->allow));
    return json;
}

static json_t *percent_to_json(uint32_t percent)
{
    return percent ? json_sprintf("%u%%", percent) : json_null();
}

static json_t *alerts_to_json(const struct alerts_config *alerts)
{
    json_t *json = json_object();
    put(json, "deliver_to", text_to_json(alerts->deliver_to));
    put(json, "queue_use", percent_to_json(alerts->queue_percent));
    put(json, "thread_use", percent_to_json(alerts->thread_percent));
    put_fields(json, alert_fields, alerts);
    return json;
}

json_t *daemon_keys_to_json(const struct config *config)
{
    json_t *json = json_object(), *resources = json_object();
    put(json, "socket", text_to_json(config->socket));
    put(json, "database", text_to_json(config->database));
    char *listen = tcp_address_text(&config->listen);
    put(json, "listen", text_to_json(listen));
    free(listen);
    put(json, "socket_group",
        config->socket_group == (gid_t)-1 ? json_null() : json_integer(config->socket_group));
    put(json, "admins", principals_to_json(&config->admins));
    put_fields(json, daemon_fields, config);
    put(json, "alerts", alerts_to_json(&config->alerts));
    put(json, "cpus", json_integer(config->cpus));
    for (size_t i = 0; i < config->resource_count; i++)
        put(resources, config->resources[i].name, json_integer(config->resources[i].limit));
    put(json, "resources", resources);
    return json;
}

json_t *config_to_json(const struct config *config)
{
    json_t *json = daemon_keys_to_json(config), *executors = json_object();
    for (size_t i = 0; i < config->executor_count; i++) {
        json_t *executor = executor_keys_to_json(&config->executors[i]);
        if (json_object_update_new(executor, settings_to_json(&config->executors[i].settings)) < 0)
            out_of_memory();
        put(executors, config->executors[i].name, executor);
    }
    put(json, "executors", executors);
    return json;
}
