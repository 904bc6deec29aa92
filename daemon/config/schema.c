/* The config's JSON Schema, for editors. The keys come from the loader's tables. It checks the
 * shape of each value, and knows one spelling of each word; the loader does the rest. */
#include "daemon/config/definition.h"

#define NUMBER "[0-9_.]+ *"
#define TEXT "'type': ['string', 'number', 'boolean']"
#define OPTIONAL_TEXT "'type': ['string', 'number', 'boolean', 'null']"
#define SCALAR "{" OPTIONAL_TEXT "}"
#define TEXTS "'type': ['string', 'number', 'boolean', 'null', 'array'], 'items': " SCALAR
#define MAPPING_OF(values) "'type': ['object', 'null'], 'additionalProperties': " values
#define BY_NAME(values)                                                                            \
    MAPPING_OF("{'$ref': '#/definitions/" values "'}")                                             \
    ", 'propertyNames': {'pattern': '^[A-Za-z0-9_.-]+$'}"
#define HEADER                                                                                     \
    "{'anyOf': [" SCALAR ", {'type': 'object', 'additionalProperties': false,"                     \
    "'properties': {'file': {" TEXT "}, 'env': {" TEXT "}, 'prefix': {" TEXT "}}}]}"

/* The keys that have a reader of their own, and so no entry in a table of settings. */
static const struct {
    const char *name, *shape, *help;
} described[] = {
    {"socket", TEXT, "The path of the Unix socket"},
    {"database", TEXT, "The path of the SQLite file, or a postgresql:// URL"},
    {"socket_group", TEXT, "The group that may connect"},
    {"admins", TEXTS, "Users and @groups who may change executors and read any task"},
    {"listen", "'type': ['string', 'integer']", "The address of the console, the API and /metrics"},
    {"resources", BY_NAME("resource"), "Concurrency limits that executors share"},
    {"alerts", "'$ref': '#/definitions/alerts'", "What to report, and where to"},
    {"deliver_to", OPTIONAL_TEXT, "The executor that gets each alert as a JSON task"},
    {"queue_use", OPTIONAL_TEXT, "Alert while a queue is this full, such as 80%"},
    {"thread_use", OPTIONAL_TEXT, "Alert while this share of max is busy, such as 90%"},
    {"types", BY_NAME("executor"), "Business types, which executors take their keys from"},
    {"executors", BY_NAME("executor"), "The pools, by name"},
    {"type", TEXT, "The type that supplies the other keys: cpu, io, burst or one under types"},
    {"command", TEXTS, "A program and its arguments, run once for each task"},
    {"worker", TEXTS, "A program and its arguments, run once for each thread"},
    {"plugin", TEXT, "The path of a shared library that runs the tasks"},
    {"http", "'type': 'string'", "The URL that receives a POST for each task"},
    {"dir", OPTIONAL_TEXT, "The working folder of a command or worker"},
    {"env", MAPPING_OF(SCALAR), "The handler's variables"},
    {"env_file", TEXTS, "Files of NAME=value lines"},
    {"headers", "'anyOf': [{" MAPPING_OF(HEADER) "}, {'const': 'none'}]", "HTTP headers"},
    {"unix_socket", OPTIONAL_TEXT, "Where http connects instead of the URL's host"},
    {"ca_file", OPTIONAL_TEXT, "The certificates that http trusts"},
    {"overflow_to", OPTIONAL_TEXT, "The executor that is offered a task before reject applies"},
    {"uses", TEXTS, "Resources, of which a running task holds one slot each"},
    {"allow", TEXTS, "Users and @groups who may use the executor"},
};

/* Parses an object's members, written with ' for ". */
static json_t *shape(const char *members)
{
    char *text = format_string("{%s}", members);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *json = must(json_loads(text, 0, NULL));
    free(text);
    return json;
}

static json_t *text_matching(const char *pattern)
{
    return json_pack("{ss ss}", "type", "string", "pattern", pattern);
}

static json_t *integer_within_bounds(const struct setting *setting)
{
    return json_pack("{ss sI sI}", "type", "integer", "minimum", (json_int_t)setting->least,
                     "maximum", (json_int_t)setting->most);
}

static json_t *one_of(const char *const *words)
{
    json_t *list = json_array();
    while (*words)
        json_array_append_new(list, json_string(*words++));
    return json_pack("{so}", "enum", list);
}

/* The forms that a value may have. */
static json_t *forms_of(const struct setting *setting)
{
    switch (setting->kind) {
    case VALUE_BOOLEAN:
    case VALUE_GROUP:
        return json_pack("[o]", shape("'type': 'boolean'"));
    case VALUE_CHOICE:
        return json_pack("[o]", one_of(setting->choices));
    case VALUE_COUNT:
        return json_pack("[oo]", integer_within_bounds(setting), text_matching("^" NUMBER "$"));
    case VALUE_PER_CPU:
        return json_pack("[oo]", integer_within_bounds(setting),
                         text_matching("^[0-9_.Nnx*/+ -]+$"));
    case VALUE_DURATION:
        return json_pack("[o]", text_matching("^" NUMBER "[^0-9_. ]"));
    case VALUE_SIZE:
        return json_pack("[oo]", integer_within_bounds(setting),
                         text_matching("^" NUMBER "[A-Za-z]*$"));
    case VALUE_RATE:
        return json_pack("[o]", text_matching("^" NUMBER "(/|per )"));
    }
    return NULL;
}

static json_t *setting_schema(const struct setting *setting)
{
    json_t *forms = forms_of(setting);
    if (setting->word)
        json_array_append_new(forms, one_of((const char *[]){setting->word, NULL}));
    if (setting->word && setting_text_is_none(setting->word))
        json_array_append_new(forms, shape("'type': 'null'"));
    struct buffer help = {0};
    buffer_printf(&help, "%s. Takes ", setting->help);
    setting_describe(&help, setting);
    json_t *schema = json_pack("{ss so}", "description", buffer_string(&help), "anyOf", forms);
    buffer_free(&help);
    return schema;
}

static json_t *closed_mapping(json_t *properties)
{
    return json_pack("{ss so sb}", "type", "object", "properties", properties,
                     "additionalProperties", false);
}

static json_t *table_setting_schema(enum setting_id id)
{
    json_t *schema = setting_schema(&settings_table[id]);
    if (settings_table[id].kind != VALUE_GROUP)
        return schema;
    json_t *members = json_object();
    for (enum setting_id member = id + 1; member < SETTING_IDS; member++)
        if (settings_group_of(member) == id)
            json_object_set_new(members, settings_short_name(member),
                                setting_schema(&settings_table[member]));
    json_array_append_new(json_object_get(schema, "anyOf"), closed_mapping(members));
    return schema;
}

/* A key that nothing describes takes any value. */
static json_t *key_schema(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(described); i++) {
        if (strcmp(described[i].name, name) != 0)
            continue;
        json_t *schema = shape(described[i].shape);
        json_object_set_new(schema, "description", json_string(described[i].help));
        return schema;
    }
    enum setting_id id = settings_find(SETTING_IDS, name);
    return id == SETTING_IDS ? json_object() : table_setting_schema(id);
}

static json_t *properties_of(const char *const *names, const struct setting *fields)
{
    json_t *properties = json_object();
    for (; *names; names++)
        json_object_set_new(properties, *names, key_schema(*names));
    for (; fields->name; fields++)
        json_object_set_new(properties, fields->name, setting_schema(fields));
    return properties;
}

static json_t *executor_schema(void)
{
    json_t *properties = properties_of(key_names, worker_fields);
    for (enum setting_id id = 0; id < SETTING_IDS; id++)
        json_object_set_new(properties, settings_table[id].name, table_setting_schema(id));
    json_t *schema = closed_mapping(properties);
    json_object_update_new(schema, shape("'type': ['object', 'null']"));
    return schema;
}

json_t *config_schema(void)
{
    json_t *schema = shape("'$schema': 'http://json-schema.org/draft-07/schema#',"
                           "'title': 'executord.yaml', 'patternProperties': {'^x-': {}}");
    json_object_update_new(schema, closed_mapping(properties_of(top_names, daemon_fields)));
    json_object_set_new(schema, "definitions",
                        json_pack("{so so}", "executor", executor_schema(), "resource",
                                  setting_schema(&resource_setting)));
    json_t *alerts = closed_mapping(properties_of(alert_names, alert_fields));
    json_object_update_new(alerts, shape("'type': ['object', 'null']"));
    json_object_set_new(json_object_get(schema, "definitions"), "alerts", alerts);
    return must(schema);
}
