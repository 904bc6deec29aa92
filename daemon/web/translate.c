#include "daemon/web/translate.h"

#include "common/resp.h"
#include "common/units.h"
#include "daemon/web/responses.h"
#include "daemon/web/routes.h"

/* The values, in the order of the route's parameters. Each ends in a NUL, or is NULL if absent. */
struct query {
    struct exchange *exchange;
    struct slice values[MOST_PARAMETERS];
};

static void add(struct translation *translation, struct slice word)
{
    struct words *words = &translation->words;
    translation->overflowed |= words->count == MOST_WORDS;
    if (!translation->overflowed)
        words->at[words->count++] = word;
}

static void add_owned(struct translation *translation, char *word)
{
    add(translation, slice_of(word));
    if (translation->overflowed)
        free(word);
    else
        translation->owned[translation->words.count - 1] = word;
}

static void add_number(struct translation *translation, int64_t number)
{
    add_owned(translation, format_string("%jd", (intmax_t)number));
}

void translation_free(struct translation *translation)
{
    for (size_t i = 0; i < translation->words.count; i++)
        free(translation->owned[i]);
}

static size_t count_parameters(const struct route *route)
{
    size_t count = 0;
    while (count < MOST_PARAMETERS && route->parameters[count].name)
        count++;
    return count;
}

static void refuse_parameter(struct exchange *exchange, struct slice name)
{
    struct buffer known = {0};
    for (size_t i = 0; i < count_parameters(exchange->route); i++)
        buffer_printf(&known, "%s%s", i ? ", " : "", exchange->route->parameters[i].name);
    respond_with_error(exchange, "ERR", "unknown parameter '%.*s'; this request takes %s",
                       QUOTED(name), known.size ? buffer_string(&known) : "none");
    buffer_free(&known);
}

static enum MHD_Result collect(void *context, UNUSED enum MHD_ValueKind kind, const char *key,
                               size_t key_size, const char *value, size_t value_size)
{
    struct query *query = context;
    const struct route *route = query->exchange->route;
    struct slice name = {key, key_size};
    size_t i = 0, count = count_parameters(route);
    if (key_size == 0 && value_size == 0)
        return MHD_YES;
    while (i < count && !word_is(name, route->parameters[i].name))
        i++;
    if (i == count)
        refuse_parameter(query->exchange, name);
    else if (query->values[i].data)
        respond_with_error(query->exchange, "ERR", "%s is given twice", route->parameters[i].name);
    else
        query->values[i] = (struct slice){value ?: "", value_size};
    return query->exchange->response ? MHD_NO : MHD_YES;
}

static bool parse_flag(struct slice text, bool *on)
{
    *on = text.size == 0 || word_is(text, "true") || word_is(text, "1");
    return *on || word_is(text, "false") || word_is(text, "0");
}

/* Rounds up, so that a short time does not become none. */
static bool parse_ms(struct slice text, int64_t *ms)
{
    int64_t ns = 0;
    if (strlen(text.data) != text.size ||
        (!word_is(text, "0") && !units_parse_duration(text.data, &ns)))
        return false;
    *ms = ns / MILLISECOND + (ns % MILLISECOND != 0);
    return true;
}

/* Returns NULL, or what the value should have been. */
static const char *add_parameter(struct exchange *exchange, struct translation *translation,
                                 const struct parameter *parameter, struct slice value)
{
    enum parameter_kind kind = parameter->kind;
    int64_t number = 0;
    bool on = true;
    if (kind == PARAMETER_WAIT) {
        if (parse_flag(value, &exchange->waits))
            return NULL;
        exchange->waits = parse_ms(value, &exchange->wait_timeout_ms);
        return exchange->waits ? NULL : "true, false or a time with a unit, such as 30s";
    }
    if (kind == PARAMETER_FLAG && !parse_flag(value, &on))
        return "true or false";
    if (kind == PARAMETER_NUMBER && !resp_parse_integer(value, &number))
        return "a whole number";
    if (kind == PARAMETER_DURATION && !parse_ms(value, &number))
        return "a time with a unit, such as 500ms or 30s";
    if (on && parameter->keyword)
        add(translation, slice_of(parameter->keyword));
    if (kind == PARAMETER_TEXT)
        add(translation, value);
    else if (kind != PARAMETER_FLAG)
        add_number(translation, number);
    return NULL;
}

static void add_query(struct exchange *exchange, struct translation *translation)
{
    struct query query = {.exchange = exchange};
    MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, collect, &query);
    for (size_t i = 0; i < MOST_PARAMETERS && !exchange->response; i++) {
        const struct parameter *parameter = &exchange->route->parameters[i];
        struct slice value = query.values[i];
        const char *wanted =
            value.data ? add_parameter(exchange, translation, parameter, value) : NULL;
        if (wanted)
            respond_with_error(exchange, "ERR", "%s takes %s, not '%.*s'", parameter->name, wanted,
                               QUOTED(value));
    }
}

static char *setting_text(const json_t *value)
{
    if (json_is_string(value) || json_is_null(value))
        return must(strdup(json_string_value(value) ?: "none"));
    return must(json_dumps(value, JSON_ENCODE_ANY));
}

/* Nested keys become names such as retry.attempts. */
static void add_settings(struct translation *translation, const char *prefix, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        bool nests = !*prefix && json_object_size(value) > 0;
        char *name = format_string("%s%s%s", prefix, key, nests ? "." : "");
        if (nests) {
            add_settings(translation, name, value);
            free(name);
        } else {
            add_owned(translation, name);
            add_owned(translation, setting_text(value));
        }
    }
}

/* Such a key would be read as the command's own keyword. */
static const char *find_parameter_among_keys(const struct route *route, json_t *object)
{
    const char *key;
    json_t *unused;
    json_object_foreach(object, key, unused) {
        for (size_t i = 0; i < count_parameters(route); i++)
            if (word_is(slice_of(key), route->parameters[i].keyword))
                return route->parameters[i].name;
    }
    return NULL;
}

static void add_settings_of_body(struct exchange *exchange, struct translation *translation)
{
    json_error_t error;
    json_t *json =
        json_loadb(exchange->body.data, exchange->body.size, JSON_REJECT_DUPLICATES, &error);
    const char *misplaced = find_parameter_among_keys(exchange->route, json);
    if (!json_is_object(json))
        respond_with_error(exchange, "ERR",
                           "the body must be a JSON object such as {\"max\": 16}%s%s",
                           json ? "" : ": ", json ? "" : error.text);
    else if (misplaced)
        respond_with_error(exchange, "ERR", "%s is no setting; put it in the query", misplaced);
    else
        add_settings(translation, "", json);
    json_decref(json);
}

static void add_command(const struct exchange *exchange, struct translation *translation)
{
    for (const char *word = exchange->route->command; *word;) {
        const char *end = strchrnul(word, ' ');
        add(translation,
            *word == '*' ? exchange->subject : (struct slice){word, (size_t)(end - word)});
        word = end + (*end == ' ');
    }
}

static void add_wait(const struct exchange *exchange, struct translation *translation)
{
    const char *parent =
        MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, "parent");
    add(translation, slice_of("RESULT"));
    add_number(translation, (int64_t)exchange->task);
    if (exchange->wait_timeout_ms != NEVER)
        add_number(translation, exchange->wait_timeout_ms);
    if (parent) {
        add(translation, slice_of("PARENT"));
        add(translation, slice_of(parent));
    }
}

bool translate(struct exchange *exchange, struct translation *translation)
{
    if (exchange->waits) {
        add_wait(exchange, translation);
        return true;
    }
    add_command(exchange, translation);
    if (exchange->route->body == BODY_PAYLOAD)
        add(translation, (struct slice){exchange->body.data ?: "", exchange->body.size});
    else if (exchange->body.size > 0)
        add_settings_of_body(exchange, translation);
    if (!exchange->response)
        add_query(exchange, translation);
    if (exchange->waits)
        add(translation, slice_of("AWAITED"));
    if (!exchange->response && translation->overflowed)
        respond_with_error(exchange, "ERR", "one request takes at most %d settings",
                           (MOST_WORDS - 5) / 2);
    return !exchange->response;
}
