/* The services that have an embedded executor open. Each has a connection of its own, on which it
 * reports its figures; the reply is held back, so that it can bring new settings at once. */
#pragma once

#include "daemon/registry/executor.h"

struct instance {
    const struct caller *caller;
    struct executor *executor;
    char *name;
    uint32_t cpus;
    struct settings_layer layer; /* what is asked of it */
    struct sizing sizing;
    bool outdated; /* it has not been sent the latest settings */

    struct figures figures;
    int64_t reported_ns;
    struct trace *trace;      /* or NULL */
    struct figures *baseline; /* during a canary: its figures at the canary's last change */
    uint64_t baseline_of;     /* that change */

    struct request *report; /* the one being held, or NULL */
    struct timer release;
    struct instance *prev, *next;
    UT_hash_handle hh; /* by caller */
};

/* Brings them up to date with the executor's settings, and detaches those that no longer belong. */
void instances_apply(struct executor *executor, bool force);
/* The same for those that are among the keys of `names`, past the governor's hold and steps. */
void instances_force(struct executor *executor, const json_t *names);
json_t *instances_json(const struct executor *executor);
