/* What the registry's files share. */
#pragma once

#include <pthread.h>

#include "daemon/base/log.h"
#include "daemon/registry/registry.h"

struct registry {
    struct loop *loop;
    struct store *store;
    struct handlers *handlers;
    struct fleet *fleet;     /* NULL unless the store is shared */
    int64_t clock_offset_ms; /* from monotonic time to the store's clock */
    uid_t uid;

    struct config *config;
    uint64_t revision;
    struct history *history;
    char *config_error;
    enum registry_phase phase;
    int64_t drain_end_ns;

    struct executor *executors; /* by name, sorted; none is freed before the registry */
    struct instance *instances; /* by caller */
    struct resource *resources; /* likewise */
    struct executor *line;      /* those that wait for resources, next to be served first */
    struct loop_call share;
    uint64_t grants;

    struct task *tasks;        /* by id: the unfinished ones in memory */
    uint64_t highest_enrolled; /* spares each new task a search of `tasks` */
    struct kept_task *kept;    /* by id, oldest first */
    size_t kept_bytes;
    size_t kept_bytes_freed;  /* since memory last went back to the system */
    struct wait_group *waits; /* by id */
    struct task *parents;     /* running tasks that wait for others */
    struct task *checking;    /* submits whose UNIQUE key is being looked up on disk */
    struct log_limit store_log;
    unsigned notes_under_way;
    struct observer *observer;

    unsigned crews;
    pthread_mutex_t seats_lock; /* pool threads add and remove their own seats */
    struct seat *seats;
};

static inline int64_t registry_ms_of(const struct registry *registry, int64_t ns)
{
    return ns / MILLISECOND + registry->clock_offset_ms;
}

static inline int64_t registry_now_ms(const struct registry *registry)
{
    return registry_ms_of(registry, loop_now(registry->loop));
}

/* A stored time as a monotonic one, which is positive. 0 and NEVER give NEVER. */
static inline int64_t registry_ns_of(const struct registry *registry, int64_t ms)
{
    int64_t ns;
    if (ms == 0 || __builtin_sub_overflow(ms, registry->clock_offset_ms, &ns) ||
        __builtin_mul_overflow(ns, MILLISECOND, &ns))
        return NEVER;
    return MAX(ns, 1);
}

/* The stored time that lies at least this far ahead. */
static inline int64_t registry_ms_after(const struct registry *registry, int64_t duration_ns)
{
    return registry_ms_of(registry, clock_add(clock_now_ns(), duration_ns)) + 1;
}

/* How soon an operation that the disk failed is tried again. */
#define STORE_RETRY_NS (500 * MILLISECOND)

/* As far as the caller may see it; or NULL. */
const char *registry_config_error(const struct registry *registry, const struct caller *caller);
const char *registry_store_trouble(const struct registry *registry);
void answer_store_failure(const struct registry *registry, struct request *request);
bool caller_is_among(const struct caller *caller, const struct principals *principals);

static inline json_t *json_ms_until(const struct registry *registry, int64_t due_ns)
{
    return json_integer(MAX(due_ns - loop_now(registry->loop) - 1, 0) / MILLISECOND + 1);
}
