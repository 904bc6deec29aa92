/* The requests about executors and the daemon as a whole. */
#include "daemon/server/commands.h"
#include "daemon/server/reloader.h"

static int64_t take_for(struct arguments *arguments)
{
    return take_keyword(arguments, "FOR") ? take_duration_ms(arguments, "FOR") : NEVER;
}

static void status(const struct services *services, struct arguments *arguments)
{
    struct slice name = arguments_remain(arguments) ? take_executor(arguments) : (struct slice){0};
    if (arguments_end(arguments))
        registry_status(services->registry, arguments->request, name);
}

static void reload(const struct services *services, struct arguments *arguments)
{
    if (arguments_end(arguments))
        reloader_ask(services->reloader, arguments->request);
}

static void pause_or_resume(const struct services *services, struct arguments *arguments,
                            bool paused)
{
    struct slice name = take_executor(arguments);
    struct override_terms terms = {paused, .for_ms = paused ? take_for(arguments) : NEVER};
    if (arguments_end(arguments))
        registry_pause(services->registry, arguments->request, name, terms);
}

static void pause_executor(const struct services *services, struct arguments *arguments)
{
    pause_or_resume(services, arguments, true);
}

static void resume(const struct services *services, struct arguments *arguments)
{
    pause_or_resume(services, arguments, false);
}

static void limit(const struct services *services, struct arguments *arguments)
{
    struct slice resource = take_word(arguments, "the resource's name");
    struct override_terms terms = {.active = !take_keyword(arguments, "RESET"), .for_ms = NEVER};
    if (terms.active) {
        terms.limit = (uint32_t)take_number(arguments, "the limit", 0, INT32_MAX);
        terms.for_ms = take_for(arguments);
    }
    if (arguments_end(arguments))
        registry_limit(services->registry, arguments->request, resource, terms);
}

static void drain(const struct services *services, struct arguments *arguments)
{
    struct slice name = take_executor(arguments);
    int64_t until_ns = take_timeout(arguments);
    if (arguments_end(arguments))
        registry_drain(services->registry, arguments->request, name, until_ns);
}

static void restart(const struct services *services, struct arguments *arguments)
{
    struct slice name = take_executor(arguments);
    if (arguments_end(arguments))
        registry_restart(services->registry, arguments->request, name);
}

static void backup(const struct services *services, struct arguments *arguments)
{
    char *path = take_string(arguments, "the path");
    if (path[0] != '/')
        arguments_refuse(arguments, "ERR", "the path must be absolute");
    if (arguments_end(arguments))
        registry_backup(services->registry, arguments->request, path);
    free(path);
}

const struct command executor_commands[] = {
    {"STATUS", "STATUS [name]", .run = status},
    {"RELOAD", "RELOAD", reload, .for_admins = true},
    {"PAUSE", "PAUSE name [FOR ms]", pause_executor, .for_admins = true},
    {"RESUME", "RESUME name", resume, .for_admins = true},
    {"LIMIT", "LIMIT resource n [FOR ms], or LIMIT resource RESET", limit, .for_admins = true},
    {"DRAIN", "DRAIN name [timeout-ms]", drain, .for_admins = true},
    {"RESTART", "RESTART name", restart, .for_admins = true},
    {"BACKUP", "BACKUP path", backup, .for_admins = true},
    {0},
};
