/* The config loader. A line "====" divides the config from the content of the files it names. */
#include <stdlib.h>

#include "daemon/config/source.h"
#include "tests/fuzz/fuzz.h"

#define PATH "/fuzz/executord.yaml"
#define DIVIDER "\n====\n"

static void check_executor(const struct executor_config *executor)
{
    assert(is_valid_name(executor->name));
    assert(executor->settings.pool.max >= 1);
    assert(executor->settings.pool.core <= executor->settings.pool.max);
}

static void check_accepted(const struct config *config)
{
    for (size_t i = 0; i < config->executor_count; i++)
        check_executor(&config->executors[i]);
    json_t *json = config_to_json(config);
    char *printed = json_dumps(json, 0);
    assert(printed);
    free(printed);
    json_decref(json);
}

/* Every line names the file, and none could upset a terminal. */
static void check_mistakes(const char *lines)
{
    assert(*lines);
    while (*lines) {
        assert(strncmp(lines, PATH ":", strlen(PATH ":")) == 0);
        for (; *lines != '\n'; lines++)
            assert((unsigned char)*lines >= ' ');
        lines++;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *end = text + size;
    const char *divider = memmem(text, size, DIVIDER, strlen(DIVIDER));
    const char *rest = divider ? divider + strlen(DIVIDER) : end;
    named_file = (struct slice){rest, (size_t)(end - rest)};

    struct config_source source = {0};
    struct buffer errors = {0};
    buffer_append(&source.content, text, (size_t)((divider ?: end) - text));
    struct config *config = config_parse(PATH, &source, &errors);
    if (config)
        check_accepted(config);
    else
        check_mistakes(buffer_string(&errors));
    config_free(config);
    buffer_free(&errors);
    buffer_free(&source.content);
    return 0;
}
