/* What this folder's files share. One timer samples the executors that are awake, on each whole
 * second. With none awake, it does not run. */
#pragma once

#include "daemon/observe/alerts.h"
#include "daemon/observe/disk_age.h"
#include "daemon/observe/observe.h"
#include "daemon/observe/trace.h"
#include "daemon/registry/instances.h"

#define SERIES_SECONDS 300

/* A thread that has a task. */
struct busy {
    struct executor *executor;
    const struct instance *instance; /* NULL if it is hosted */
    uint64_t task;                   /* 0 if it is embedded */
    uint32_t attempt;
    bool waits_for_task;
    int64_t run_ns;
    pid_t thread;  /* or 0 */
    pid_t process; /* the one that does the work */
};

/* An executor's. */
struct observed {
    struct executor *executor;
    struct trace trace;
    struct busy longest; /* as of observer_find_longest(); zeroed if there was none */
    struct disk_age disk_age;
    struct alarm alarms[EXECUTOR_ALERTS];
    struct timer trim;
    struct observed *prev, *next; /* among those that are awake */
};

struct observer {
    struct registry *registry;
    struct timer tick;
    struct observed *awake;
    struct daemon_alerts alerts;
};

/* The latest second whose sample is complete. */
uint32_t observer_second(const struct observer *observer);
void observer_find_longest(struct observer *observer);
/* Never NULL. */
const struct trace *executor_trace(const struct executor *executor);
const struct trace *instance_trace(const struct instance *instance);
/* An embedded executor's sizes are the sums of its instances'. */
struct levels executor_levels(const struct executor *executor, const struct figures *figures);
struct levels instance_levels(const struct instance *instance);

/* With NULL for `only`, visits every executor's. Pool threads cannot come or go meanwhile. */
void busy_each(struct registry *registry, const struct executor *only,
               void (*visit)(void *context, const struct busy *busy), void *context);
void busy_each_of_instance(const struct instance *instance,
                           void (*visit)(void *context, const struct busy *busy), void *context);

static inline bool executor_is_shown_to(const struct executor *executor,
                                        const struct caller *caller)
{
    return executor_is_visible(executor) && executor_allows(executor, caller);
}
