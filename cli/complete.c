#include "cli/complete.h"

#include <stdio.h>

#include "cli/commands.h"
#include "common/settings_table.h"
#include "daemon/base/task_record.h"
#include "daemon/config/config.h"

#define EXIT_WANTS_FILE 3

static void offer(const char *before, const char *word, const char *after, const char *help)
{
    printf("%s%s%s\t%s\n", before, word, after, help);
}

static void offer_commands(void)
{
    for (const struct command *command = commands; command->name; command++)
        offer("", command->name, "", command->summary);
}

static void offer_options(unsigned options)
{
    for (enum option_id id = 0; id < OPTION_IDS; id++)
        if (options & 1u << id)
            offer("--", option_specs[id].name, "", option_specs[id].help);
}

/* `list` is a member of the daemon's status. Nobody waits long for a completion. */
static void offer_names(struct invocation *run, const char *list)
{
    run->arguments.text[OPTION_TIMEOUT] = "0";
    run->arguments.number[OPTION_TIMEOUT] = 0;
    struct executor_bytes reply = {0};
    if (invocation_open(run) == 0)
        executor_status(run->client, NULL, &reply);
    executor_client_free(run->client);
    json_t *status = parse_reply(&reply), *item;
    size_t i;
    json_array_foreach(json_object_get(status, list), i, item) {
        const char *name = json_string_value(json_object_get(item, "name"));
        if (name && is_valid_name(name))
            offer("", name, "", "");
    }
    json_decref(status);
}

/* `placeholder` is from a command's usage or an option's help. Returns the exit status. */
static int offer_values(struct invocation *run, struct slice placeholder)
{
#define HAS(word) memmem(placeholder.data, placeholder.size, word, strlen(word))
    if (HAS("NAME") || HAS("RESOURCE"))
        offer_names(run, HAS("NAME") ? "executors" : "resources");
    for (enum task_state state = 0; HAS("STATE") && state < TASK_STATES; state++)
        offer("", task_state_name(state), "", "");
    for (enum setting_id id = 0; HAS("KEY=") && id < SETTING_IDS; id++)
        offer("", settings_table[id].name, "=", settings_table[id].help);
    return HAS("FILE") || HAS("PATH") ? EXIT_WANTS_FILE : 0;
#undef HAS
}

/* What the usage calls the word at `index`. One that ends in ... stands for all the rest. */
static struct slice placeholder_at(const char *usage, size_t index)
{
    struct slice word = {usage, strcspn(usage, " ")};
    if (index == 0 || memmem(word.data, word.size, "...", strlen("...")))
        return word;
    return usage[word.size] ? placeholder_at(usage + word.size + 1, index - 1) : slice_of("");
}

/* NULL unless the word is an option whose value comes next. */
static const struct option_spec *awaiting_value(const char *word)
{
    for (const struct option_spec *spec = option_specs; spec < option_specs + OPTION_IDS; spec++) {
        bool is_short = spec->letter && strcmp(word, (char[]){'-', spec->letter, '\0'}) == 0;
        bool is_long = strncmp(word, "--", 2) == 0 && strcmp(word + 2, spec->name) == 0;
        if (*spec->placeholder && (is_short || is_long))
            return spec;
    }
    return NULL;
}

static const struct command *command_named(const char *name)
{
    for (const struct command *command = commands; name && command->name; command++)
        if (strcmp(name, command->name) == 0 || strcmp(name, command->alias ?: "-") == 0)
            return command;
    return NULL;
}

int complete(int argc, char **argv)
{
    const char *current = argc > 1 ? argv[--argc] : "";
    const struct option_spec *option = awaiting_value(argv[argc - 1]);
    struct invocation run = {0};
    if (options_parse(option ? argc - 1 : argc, argv, &run.arguments) != 0)
        return 0;
    if (option)
        return offer_values(&run, slice_of(option->placeholder));
    const char *name = word_at(&run, 0);
    const struct command *command = command_named(name);
    if (*current == '-')
        offer_options(GLOBAL_OPTIONS | (command ? command->options : 0));
    else if (command)
        return offer_values(&run, placeholder_at(command->usage, run.arguments.count - 1));
    else if (!name || strcmp(name, "help") == 0)
        offer_commands();
    return 0;
}
