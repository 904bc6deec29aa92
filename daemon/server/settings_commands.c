/* The requests that change settings, and those that carry them to embedded executors. */
#include <ctype.h>

#include "daemon/server/commands.h"
#include "daemon/server/preview.h"

static struct slice take_optional_executor(struct arguments *arguments)
{
    return take_keyword(arguments, "EXECUTOR") ? take_executor(arguments) : (struct slice){0};
}

static void take_setting(struct arguments *arguments, struct settings_layer *layer)
{
    char *key = take_string(arguments, "the key"), *value = take_string(arguments, "a key's value");
    struct buffer error = {0};
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (!settings_layer_set(layer, key, value, &error))
        arguments_refuse(arguments, "ERR", "%s", buffer_string(&error));
    buffer_free(&error);
    free(key);
    free(value);
}

static void tune(const struct services *services, struct arguments *arguments)
{
    struct slice name = take_executor(arguments);
    struct tune_terms terms = {0};
    char *canary = NULL;
    do {
        if (take_keyword(arguments, "FORCE"))
            terms.force = true;
        else if (!canary && take_keyword(arguments, "CANARY"))
            terms.canary = canary = take_string(arguments, "the canary's share or instances");
        else
            take_setting(arguments, &terms.layer);
    } while (arguments_remain(arguments));
    if (arguments_end(arguments))
        registry_tune(services->registry, arguments->request, name, &terms);
    free(canary);
}

static void with_force(const struct services *services, struct arguments *arguments,
                       void (*serve)(struct registry *, struct request *, struct slice, bool))
{
    struct slice name = take_executor(arguments);
    bool force = take_keyword(arguments, "FORCE");
    if (arguments_end(arguments))
        serve(services->registry, arguments->request, name, force);
}

static void reset(const struct services *services, struct arguments *arguments)
{
    with_force(services, arguments, registry_reset);
}

static void promote(const struct services *services, struct arguments *arguments)
{
    with_force(services, arguments, registry_promote);
}

static void rollback(const struct services *services, struct arguments *arguments)
{
    uint64_t revision = 0;
    bool canary = take_keyword(arguments, "CANARY");
    if (!canary && arguments_remain(arguments) && !word_is(*arguments->next, "EXECUTOR"))
        revision = (uint64_t)take_number(arguments, "the revision", 1, INT64_MAX);
    struct slice name = take_optional_executor(arguments);
    if (!arguments_end(arguments))
        return;
    if (canary)
        registry_withdraw(services->registry, arguments->request, name);
    else
        registry_rollback(services->registry, arguments->request, revision, name);
}

static void history(const struct services *services, struct arguments *arguments)
{
    struct slice name = take_optional_executor(arguments);
    int64_t limit =
        take_keyword(arguments, "LIMIT") ? take_number(arguments, "LIMIT", 1, 2000) : 100;
    if (arguments_end(arguments))
        registry_history(services->registry, arguments->request, name, (uint32_t)limit);
}

static void with_file(const struct services *services, struct arguments *arguments,
                      enum config_use use)
{
    char *label = take_string(arguments, "the file's name");
    struct slice text = take_word(arguments, "the file's text");
    if (use == CONFIG_APPLY && take_keyword(arguments, "FORCE"))
        use = CONFIG_APPLY_FORCED;
    else if (use == CONFIG_APPLY && take_keyword(arguments, "DRYRUN"))
        use = CONFIG_APPLY_DRY_RUN;
    if (arguments_end(arguments))
        preview_config(services, arguments->request, label, text, use);
    else
        free(label);
}

static void diff(const struct services *services, struct arguments *arguments)
{
    with_file(services, arguments, CONFIG_DIFF);
}

static void apply(const struct services *services, struct arguments *arguments)
{
    with_file(services, arguments, CONFIG_APPLY);
}

static char *take_valid_name(struct arguments *arguments)
{
    char *name = take_string(arguments, "the executor's name");
    if (!is_valid_name(name))
        arguments_refuse(arguments, "ERR",
                         "an executor's name is 1 to %d letters, digits, _, - and .", LONGEST_NAME);
    return name;
}

/* A list of canaries must be able to name it. */
static char *take_instance_name(struct arguments *arguments)
{
    char *name = take_string(arguments, "the instance's name");
    size_t size = 0;
    while (name[size] > ' ' && name[size] <= '~' && name[size] != ',' && name[size] != '%')
        size++;
    if (size == 0 || size > LONGEST_NAME || name[size])
        arguments_refuse(
            arguments, "ERR",
            "an instance's name is 1 to %d ASCII characters, without space, comma or %%",
            LONGEST_NAME);
    return name;
}

static void join(const struct services *services, struct arguments *arguments)
{
    char *name = take_valid_name(arguments), *type = NULL, *instance = NULL;
    uint32_t cpus = 0;
    for (;;) {
        if (take_keyword(arguments, "CPUS"))
            cpus = (uint32_t)take_number(arguments, "CPUS", 1, UINT16_MAX);
        else if (!type && take_keyword(arguments, "TYPE"))
            type = take_string(arguments, "the type");
        else if (!instance && take_keyword(arguments, "INSTANCE"))
            instance = take_instance_name(arguments);
        else
            break;
    }
    if (arguments_end(arguments))
        registry_join(services->registry, arguments->request,
                      &(struct join_terms){name, type, instance, cpus});
    free(name);
    free(type);
    free(instance);
}

static void report(const struct services *services, struct arguments *arguments)
{
    struct slice figures = take_word(arguments, "the figures");
    if (arguments_end(arguments))
        registry_report(services->registry, arguments->request, figures);
}

const struct command settings_commands[] = {
    {"TUNE", "TUNE name key value... [CANARY share|instances] [FORCE]", tune, .for_admins = true},
    {"RESET", "RESET name [FORCE]", reset, .for_admins = true},
    {"PROMOTE", "PROMOTE name [FORCE]", promote, .for_admins = true},
    {"ROLLBACK", "ROLLBACK [revision|CANARY] [EXECUTOR name]", rollback, .for_admins = true},
    {"HISTORY", "HISTORY [EXECUTOR name] [LIMIT n]", history, .for_admins = true},
    {"DIFF", "DIFF file-name text", diff, .for_admins = true},
    {"APPLY", "APPLY file-name text [FORCE | DRYRUN]", apply, .for_admins = true},
    {"JOIN", "JOIN name [CPUS n] [TYPE type] [INSTANCE name]", .run = join},
    {"REPORT", "REPORT figures", .run = report},
    {0},
};
