#include "daemon/server/commands.h"

#include "common/spelling.h"

static const struct command *const tables[] = {task_commands, executor_commands, settings_commands,
                                               observe_commands, access_commands};

const struct command *command_named(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct command *command = tables[i]; command->name; command++)
            if (word_is(name, command->name))
                return command;
    return NULL;
}

static void answer_unknown(struct request *request, struct slice name)
{
    char *typed = format_string("%.*s", QUOTED(name));
    struct suggestion suggestion = {.typed = typed};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct command *command = tables[i]; command->name; command++)
            suggestion_offer(&suggestion, command->name);
    answer_unknown_name(request, "ERR", "unknown command", &suggestion);
    free(typed);
}

void command_run(const struct services *services, const struct command *command,
                 struct request *request, const struct words *words)
{
    if (!command)
        answer_unknown(request, words->at[0]);
    else if (command->for_admins && !registry_is_admin(services->registry, request->caller))
        answer_error(request, "DENIED", "%s is for root, the daemon's user and `admins`",
                     command->name);
    else
        command->run(services, &(struct arguments){request, command->usage, words->at + 1,
                                                   .end = words->at + words->count});
}
