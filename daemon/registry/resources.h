/* Concurrency limits that executors share, and the count of who holds them. */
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

/* A running task's slot of a resource that a reload has taken out of its executor's `uses`. */
struct resource_hold {
    struct resource *resource;
    struct resource_hold *next;
};

/* Finds or adds one. */
struct resource *resource_named(struct registry *registry, const char *name);
uint32_t resource_limit(const struct resource *resource);

/* The rest needs the executor's gate closed, if it uses any. `names` ends in NULL. */
void resources_set_uses(struct executor *executor, char *const *names);
/* Counts the executor's running tasks anew. */
void resources_recount(struct executor *executor);
bool resources_allow(const struct executor *executor);
/* For a task that has just started. */
void resources_take(struct executor *executor);
/* Returns whether the task had any. */
bool resources_release_holds(struct task *task);
void resources_earmark_if_starved(struct executor *executor);
void resources_clear_earmarks(struct registry *registry);
