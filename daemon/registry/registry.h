/* The executors and their tasks. Loop thread only. Each function that takes a request answers it
 * exactly once, at once or later, and checks the caller's rights. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/handlers/handler.h"
#include "daemon/registry/request.h"
#include "daemon/store/store.h"

struct registry;

/* Takes over `config`. */
struct registry *registry_new(struct loop *loop, struct store *store, struct handlers *handlers,
                              struct config *config);
/* Takes over `config` and puts it in force, whole or not at all. With NULL, notes the `errors`
 * that the file has. Returns why the file is not in force, or NULL. `caller` asked, or is NULL. */
const char *registry_reconfigure(struct registry *registry, struct config *config,
                                 const char *errors, const struct caller *caller);
/* For a config without errors. The caller frees the reason, which is NULL if there is none. */
char *registry_why_not_in_force(const struct registry *registry, const struct config *config);
/* The error code that submits may now meet through no fault of theirs, or NULL. */
const char *registry_trouble(const struct registry *registry);
const struct config *registry_config(const struct registry *registry);
bool registry_is_admin(const struct registry *registry, const struct caller *caller);

/* Stopping goes through these in order; the loop must turn in between. */
enum registry_phase {
    REGISTRY_OPEN,
    REGISTRY_DRAINING, /* what is running, or is only in memory, may finish */
    REGISTRY_KILLING,  /* it may not */
    REGISTRY_CLOSED,   /* every wait is answered, nothing is accepted, and the threads leave */
};

void registry_enter(struct registry *registry, enum registry_phase phase);
bool registry_has_tasks(const struct registry *registry);
bool registry_has_threads(const struct registry *registry);
/* Once it has neither, and the store is idle. */
void registry_free(struct registry *registry);

/* Slices with NULL data are absent. */
struct submission {
    struct slice executor, payload, key, unique;
    bool durable;
    bool has_priority;
    int32_t priority;
    int64_t delay_ms;
    int64_t deadline_ms; /* from now; NEVER for none */
    uint64_t parent;
    bool call;    /* answer with the result rather than the id */
    bool awaited; /* its parent is going to wait for it */
};

void registry_submit(struct registry *registry, struct request *request,
                     const struct submission *submission);

struct wait_terms {
    uint64_t id;
    int64_t until_ns;
    uint64_t parent;
    bool for_attempt; /* answer with the task, and also once more than `attempts` have failed */
    uint32_t attempts;
};

void registry_wait(struct registry *registry, struct request *request, struct wait_terms terms);
void registry_show(struct registry *registry, struct request *request, uint64_t id);
void registry_payload(struct registry *registry, struct request *request, uint64_t id);
void registry_cancel(struct registry *registry, struct request *request, uint64_t id);
/* With NULL data for the name, the whole daemon's. */
void registry_status(struct registry *registry, struct request *request, struct slice executor);

#define ANY_STATE TASK_STATES

struct task_filter {
    struct slice executor; /* NULL data: all */
    enum task_state state; /* or ANY_STATE */
};

void registry_list(struct registry *registry, struct request *request, struct task_filter filter,
                   uint32_t limit, struct slice cursor);

struct join_terms {
    const char *executor;
    const char *type, *instance; /* or NULL */
    uint32_t cpus;               /* or 0 */
};

/* The caller becomes an instance of an embedded executor, until registry_caller_left(). */
void registry_join(struct registry *registry, struct request *request,
                   const struct join_terms *terms);
void registry_report(struct registry *registry, struct request *request, struct slice figures);
/* Once all its requests are answered. */
void registry_caller_left(struct registry *registry, const struct caller *caller);

/* The rest is for admins, which the caller checks. */

void registry_retry(struct registry *registry, struct request *request, uint64_t id, bool now);
void registry_retry_all(struct registry *registry, struct request *request, struct slice executor,
                        bool now);
/* Only if it is in `state`, unless that is ANY_STATE. */
void registry_purge(struct registry *registry, struct request *request, uint64_t id,
                    enum task_state state);
void registry_purge_all(struct registry *registry, struct request *request,
                        struct task_filter filter);

/* An operator's stored word on an executor or a resource, which outranks the config. */
struct override_terms {
    bool active;
    uint32_t limit;
    int64_t for_ms; /* or NEVER */
};

void registry_pause(struct registry *registry, struct request *request, struct slice executor,
                    struct override_terms terms);
void registry_limit(struct registry *registry, struct request *request, struct slice resource,
                    struct override_terms terms);
void registry_drain(struct registry *registry, struct request *request, struct slice executor,
                    int64_t until_ns);
void registry_restart(struct registry *registry, struct request *request, struct slice executor);
void registry_backup(struct registry *registry, struct request *request, const char *path);

struct tune_terms {
    struct settings_layer layer;
    const char *canary; /* a share or a list of instances; NULL for all */
    bool force;
};

void registry_tune(struct registry *registry, struct request *request, struct slice executor,
                   const struct tune_terms *terms);
void registry_reset(struct registry *registry, struct request *request, struct slice executor,
                    bool force);
void registry_promote(struct registry *registry, struct request *request, struct slice executor,
                      bool force);
/* Unlike a rollback, it changes nothing if there is no canary. */
void registry_withdraw(struct registry *registry, struct request *request, struct slice name);
/* With 0, undoes the latest change. NULL data for `executor` means all, here and in the next. */
void registry_rollback(struct registry *registry, struct request *request, uint64_t revision,
                       struct slice executor);
void registry_history(struct registry *registry, struct request *request, struct slice executor,
                      uint32_t limit);

/* What to do with a config that a caller sent. */
enum config_use {
    CONFIG_DIFF,
    CONFIG_APPLY,
    CONFIG_APPLY_FORCED,
    CONFIG_APPLY_DRY_RUN,
};

/* Overrides pool settings with those of `config`. `use` is not CONFIG_DIFF. */
void registry_apply(struct registry *registry, struct request *request, const struct config *config,
                    enum config_use use);
/* What `config` would change. */
void registry_diff(struct registry *registry, struct request *request, const struct config *config);
