/* An executor's threads and the handler they run. */
#pragma once

#include "daemon/registry/task.h"

struct crew {
    struct registry *registry;
    struct pool *pool;
    struct handler *handler;
    enum handler_kind kind;
    _Atomic int64_t timeout_ns;
    atomic_bool prestart;
    struct loop_call gone;
};

/* Creates the hosted executor's crew, or brings it up to date with its settings. */
void crew_configure(struct executor *executor);
/* For a crew without tasks. It frees itself once its threads have left. */
void crew_dismiss(struct crew *crew);
/* The task that the process group's leader is running, or NULL. */
struct task *crew_task_of_group(struct registry *registry, pid_t process_group);
/* No thread can come or go during the visits. */
void crew_each_running(struct registry *registry,
                       void (*visit)(void *context, const struct task *task), void *context);
