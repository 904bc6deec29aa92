/* Finds a task by id for a request, in memory or on disk. */
#pragma once

#include "daemon/registry/kept.h"

/* Valid during the callback. At most one of `task`, `kept` and `row` is set. */
struct sighting {
    struct task_view view;
    struct task *task;
    struct kept_task *kept;
    struct store_row *row;
};

struct visit {
    struct registry *registry;
    struct request *request;
    uint64_t id;
    bool with_payload;
    /* Not called if there is no such task or the caller may not see it: that is answered. */
    void (*found)(const struct visit *visit, struct sighting *sighting);
    /* For visit_after(): answers in place of `found`, with nothing more to look up. */
    void (*confirm)(struct request *request);
    union {
        struct wait_terms terms;
        enum task_state state;
        bool now;
    };

    struct store_op op;
    struct visit *next;
};

/* Both copy the visit. */
void visit_task(const struct visit *visit);
/* Carries on once the task, which is settling, is stored. */
void visit_after(const struct visit *visit, struct task *task);

/* These take over a task's list of visits. */
void visits_resume(struct visit *visits);
void visits_fail(struct visit *visits);
