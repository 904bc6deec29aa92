/* The requests that show how the executors are doing. */
#include "daemon/observe/observe.h"
#include "daemon/server/commands.h"

static void metrics(const struct services *services, struct arguments *arguments)
{
    if (arguments_end(arguments))
        observe_metrics(services->registry, arguments->request);
}

static void with_name(const struct services *services, struct arguments *arguments, bool required,
                      void (*serve)(struct registry *, struct request *, struct slice))
{
    struct slice name = {0};
    if (required || arguments_remain(arguments))
        name = take_word(arguments, "the executor's name");
    if (arguments_end(arguments))
        serve(services->registry, arguments->request, name);
}

static void series(const struct services *services, struct arguments *arguments)
{
    with_name(services, arguments, true, observe_series);
}

static void doctor(const struct services *services, struct arguments *arguments)
{
    with_name(services, arguments, false, observe_doctor);
}

static void running(const struct services *services, struct arguments *arguments)
{
    with_name(services, arguments, false, observe_running);
}

const struct command observe_commands[] = {
    {"METRICS", "METRICS", .run = metrics},
    {"SERIES", "SERIES name", .run = series},
    {"DOCTOR", "DOCTOR [name]", .run = doctor},
    {"RUNNING", "RUNNING [name]", .run = running},
    {0},
};
