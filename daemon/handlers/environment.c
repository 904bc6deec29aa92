#include "daemon/handlers/environment.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/base/containers.h"

/* Meant for the daemon alone, or for a task that started it. */
static const char *const not_inherited[] = {
    "NOTIFY_SOCKET", "LISTEN_PID",       "LISTEN_FDS",       "LISTEN_FDNAMES",     "WATCHDOG_PID",
    "WATCHDOG_USEC", "EXECUTOR_TASK_ID", "EXECUTOR_ATTEMPT", "EXECUTOR_BUDGET_MS",
};

struct name {
    UT_hash_handle hh;
    char text[];
};

/* The first word on a name stands. */
struct environment {
    struct buffer *out;
    struct name *taken;
};

static bool take_name(struct environment *environment, const char *variable)
{
    size_t size = strcspn(variable, "=");
    struct name *name;
    HASH_FIND(hh, environment->taken, variable, size, name);
    if (name)
        return false;
    name = must(calloc(1, sizeof *name + size));
    memcpy(name->text, variable, size);
    HASH_ADD_KEYPTR(hh, environment->taken, name->text, size, name);
    return true;
}

static void offer(struct environment *environment, const char *variable)
{
    if (take_name(environment, variable))
        buffer_append(environment->out, variable, strlen(variable) + 1);
}

static void offer_and_free(struct environment *environment, char *variable)
{
    offer(environment, variable);
    free(variable);
}

static void offer_last_first(struct environment *environment, char *const *variables)
{
    size_t count = 0;
    while (variables[count])
        count++;
    while (count--)
        offer(environment, variables[count]);
}

static void forget_names(struct environment *environment)
{
    struct name *name = environment->taken;
    HASH_CLEAR(hh, environment->taken);
    for (struct name *next; name; name = next) {
        next = name->hh.next;
        free(name);
    }
}

void environment_append(struct buffer *out, const struct runner *runner,
                        const struct attempt *attempt)
{
    struct environment all = {.out = out};
    const struct handler *handler = runner->handler;
    if (attempt) {
        offer_and_free(&all, format_string("EXECUTOR_TASK_ID=%" PRIu64, attempt->task_id));
        offer_and_free(&all, format_string("EXECUTOR_ATTEMPT=%" PRIu32, attempt->number));
        offer_and_free(&all,
                       format_string("EXECUTOR_BUDGET_MS=%" PRId64, runner_budget_ms(runner)));
    }
    offer_last_first(&all, runner->revision->config.env);
    offer_and_free(&all, format_string("EXECUTOR_NAME=%s", handler->executor));
    offer_and_free(&all, format_string("EXECUTORD_SOCKET=%s", handler->handlers->socket));
    offer_and_free(&all, format_string("PWD=%s", runner->revision->config.dir));
    for (size_t i = 0; i < COUNT_OF(not_inherited); i++)
        take_name(&all, not_inherited[i]);
    for (char **variable = environ; variable && *variable; variable++)
        offer(&all, *variable);
    forget_names(&all);
}
