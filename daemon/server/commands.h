/* The requests that the daemon serves, whatever carried them. Loop thread only. */
#pragma once

#include "daemon/registry/registry.h"
#include "daemon/server/arguments.h"
#include "daemon/server/parser.h"

struct services {
    struct loop *loop;
    struct registry *registry;
    struct reloader *reloader;
    struct server *server;
    struct web *web;
};

/* A caller's requests take effect in order. So one starts while earlier ones are still at work only
 * if all are of one kind that cannot tell. */
enum overlap {
    OVERLAP_NONE,
    OVERLAP_TASKS,
    OVERLAP_CANCELS,
};

struct command {
    const char *name;
    const char *usage;
    void (*run)(const struct services *services, struct arguments *arguments);
    enum overlap overlap;
    bool for_admins;
    size_t reply_room; /* for one that waits and has a long reply, which cannot be fetched later */
};

/* Each table ends with a zeroed entry. */
extern const struct command task_commands[], executor_commands[], settings_commands[],
    observe_commands[], access_commands[];

/* NULL if there is none. */
const struct command *command_named(struct slice name);
/* Answers the request, at once or later. With NULL for `command`, answers that it is unknown. */
void command_run(const struct services *services, const struct command *command,
                 struct request *request, const struct words *words);
