/* A task in memory, from its submit or its loading until it ends or is left to the disk. The loop
 * owns it; a pool thread uses only the fields marked for it. */
#pragma once

#include "daemon/registry/executor.h"

enum task_place {
    PLACE_NONE,
    PLACE_POOL,     /* queued or running */
    PLACE_DELAY,    /* not durable, and waits for its due time */
    PLACE_KEY,      /* waits in its key's chain */
    PLACE_PROBED,   /* see executor.probed */
    PLACE_SETTLING, /* its outcome is on the way to the disk */
};

/* What callers go on seeing while a task is settling. */
struct task_shown {
    enum task_state state;
    int64_t finished_ms;
    struct blob *output;
};

struct task {
    struct task_record record;
    struct executor *executor;
    enum task_place place;
    bool durable;
    bool loaded;  /* counts in its executor's loaded_count */
    bool probe;   /* this attempt tests an open breaker */
    bool awaited; /* by a running task */
    bool cut_off; /* a stop refused it something, so this attempt's failure is not its own */
    bool overdue; /* shown as expired, though its attempt has not ended yet */
    bool granted; /* counts in its executor's */
    bool purged;
    bool unwritten;
    bool stuck; /* scratch for the deadlock search */
    struct task_shown shown;
    int64_t start_by_ns; /* from queue_timeout */
    struct timer timer;
    struct store_op op;

    /* Until it is accepted or refused. */
    struct request *request;
    bool call;
    bool overtaken; /* a durable submit took its UNIQUE key during the look-up */
    uint64_t parent_id;
    uint64_t failed_id; /* of the failed task in memory that has its UNIQUE key */
    int64_t block_end_ns;

    /* For the pool thread. */
    struct pool_task slot;
    struct attempt attempt;
    int64_t expires_ns;         /* the latest start */
    _Atomic int64_t started_ns; /* 0 until the attempt begins */
    int64_t run_ns;             /* taken there, since the loop may hear of the end much later */
    struct loop_call finished;

    struct visit *visits;        /* wait for it to settle */
    struct wait *waits;          /* its own, for other tasks */
    struct resource_hold *holds; /* see resources.h */
    struct key_chain *chain;
    struct task *prev, *next; /* in `tasks`, `blocked` or `checking` */
    struct task *chain_prev, *chain_next;
    struct task *side_prev, *side_next; /* in `probed`, or while running in `parents` */
    UT_hash_handle hh;
};

/* A task as callers see it, wherever it is. The record's blobs are borrowed. */
struct task_view {
    struct task_record record;
    struct executor *executor;
    bool durable;
};

struct task_view task_view(const struct task *task);
struct task_view task_view_of_row(const struct store_row *row);
uint32_t task_view_failed_attempts(const struct task_view *view);
json_t *task_view_json(const struct task_view *view);
bool task_view_allows(const struct task_view *view, const struct caller *caller);

struct task *task_new(struct executor *executor);
/* A durable one that takes over the row's record. */
struct task *task_from_row(struct store_row *row);
/* For one that is not enrolled. */
void task_free(struct task *task);

/* Enrolled tasks can be found by id. */
void task_enroll(struct task *task);
struct task *task_find(const struct registry *registry, uint64_t id);
/* Frees an enrolled task that is in no place, and lets the next of its key go. */
void task_retire(struct task *task);

/* These move a task that is in no place. task_prepare() readies the next attempt for an offer to
 * the pool, and task_entered_pool() follows an offer that was taken. */
void task_prepare(struct task *task);
void task_entered_pool(struct task *task);
/* Whatever the capacity. */
void task_enqueue(struct task *task);
void task_park(struct task *task, enum task_place place);
/* Not durable: parks it until it is due, or queues it. */
void task_schedule(struct task *task);
/* Takes it out of its place. Fails if it is running or settling. */
bool task_withdraw(struct task *task);

bool task_is_running(const struct task *task);
int64_t task_deadline_ns(const struct task *task);

static inline struct task *task_of_slot(struct pool_task *slot)
{
    return slot ? CONTAINER_OF(slot, struct task, slot) : NULL;
}
