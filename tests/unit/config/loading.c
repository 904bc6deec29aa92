#include "tests/unit/config/loading.h"

static struct config *last_config;
static struct buffer last_errors;
static char *last_printed;

static void try_load(struct slice bytes)
{
    write_bytes(CONFIG_FILE, bytes);
    config_free(last_config);
    buffer_free(&last_errors);
    last_config = config_load(CONFIG_FILE, &last_errors);
}

const struct config *load_bytes(struct slice bytes)
{
    try_load(bytes);
    assert_string_equal(buffer_string(&last_errors), "");
    assert_non_null(last_config);
    return last_config;
}

const struct config *load(const char *text)
{
    return load_bytes(slice_of(text));
}

const struct executor_config *load_executor(const char *text)
{
    return load(text)->executors;
}

const char *errors_of(const char *text)
{
    try_load(slice_of(text));
    if (last_config)
        fail_msg("accepted: %.500s", text);
    return buffer_string(&last_errors);
}

void assert_refused(const char *text, const char *part)
{
    const char *errors = errors_of(text);
    assert_contains(errors, part);
    assert_string_equal(strchr(errors, '\n'), "\n");
}

const char *printed(const struct config *config)
{
    json_t *json = config_to_json(config);
    free(last_printed);
    last_printed = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    return last_printed;
}

void assert_list(char *const *list, const char *expected)
{
    struct buffer joined = {0};
    while (*list)
        buffer_printf(&joined, "%s|", *list++);
    assert_written(&joined, expected);
}
