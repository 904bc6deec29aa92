/* Requests that wait for a task. They are kept by id, so the task may be on disk meanwhile. */
#pragma once

#include "daemon/registry/task.h"

enum wait_kind {
    WAIT_FOR_RESULT,
    WAIT_FOR_ATTEMPT,
    WAIT_TO_GIVE_ID, /* a SUBMIT under caller_runs */
};

/* What a wait is for, as far as it decides whether the wait can ever end. */
struct wait_target {
    uint64_t id; /* 0 if it is not accepted yet */
    struct executor *executor;
    struct blob *key;
};

struct wait {
    struct request *request;
    enum wait_kind kind;
    struct wait_target target;
    uint32_t attempts;
    bool own_task; /* goes with its caller, unless it is durable or has started */
    struct timer timeout;
    struct wait_group *group;
    struct wait *prev, *next;
    struct task *parent; /* the running task on whose behalf it waits, or NULL */
    struct wait *sibling_prev, *sibling_next;
};

/* Answers the submit of a task that has just been accepted, when the task ends. */
void waits_follow_submit(struct request *request, const struct task_view *view, enum wait_kind kind,
                         uint64_t parent, bool hold_caller);
/* The task has ended, or one of its attempts has failed. */
void waits_notify(const struct task_view *view);
/* The task is no longer in the store. */
void waits_notify_gone(struct registry *registry, uint64_t id);
bool waits_include(const struct registry *registry, uint64_t id);
/* Whether a running task waits for that one. */
bool waits_include_parent(const struct registry *registry, uint64_t id);
/* The awaited tasks that are not in memory, and the attempts past which each is news. The lists
 * start empty, and the caller frees them. */
void waits_list_absent(const struct registry *registry, struct store_ids *ids,
                       struct store_ids *attempts);
/* Answers those that the stop keeps from ending. */
void waits_review_for_stop(struct registry *registry);
void waits_task_left_memory(struct registry *registry, uint64_t id);
void wait_refuse_as_deadlock(struct wait *wait);
