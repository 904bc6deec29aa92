/* Decides what may start. An executor with nothing to wait for leaves its pool's gate open, and the
 * threads serve themselves. Otherwise the gate is closed, and each start is granted here: a thread,
 * a rate slot and every resource together, or none of them. */
#pragma once

#include "daemon/registry/task.h"

struct resource {
    char *name;
    bool in_config;
    uint32_t configured;
    struct override override;
    uint32_t in_use;
    uint32_t earmarked;  /* kept free for executors that others have overtaken */
    uint64_t last_grant; /* the registry's `grants` at that time */
    uint32_t stuck;      /* scratch for the deadlock search */
    UT_hash_handle hh;
};

/* Finds or adds one. */
struct resource *resource_named(struct registry *registry, const char *name);
uint32_t resource_limit(const struct resource *resource);

void scheduler_init(struct registry *registry);
/* Replaces the executor's resources. `names` ends in NULL. */
void scheduler_set_uses(struct executor *executor, char *const *names);
void scheduler_set_gate(struct executor *executor);
/* Tells the pool about the tasks that are not in its queue. */
void scheduler_report_outside(struct executor *executor);
/* The admission rule, for a prepared task that is not durable. */
bool scheduler_offer(struct task *task);
void scheduler_thread_freed(struct executor *executor);
/* Starts what can start. Returns when to call again, or NEVER. */
int64_t scheduler_run(struct executor *executor);
