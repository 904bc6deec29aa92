/* Keeps the head of an executor's durable backlog in its pool's queue. Every ready task that ranks
 * before the boundary is in memory, so the pool's order is the order of the whole backlog.
 * With a shared store there is no boundary, and claims.c decides what is in memory. */
#pragma once

#include "daemon/registry/state.h"

struct executor;
struct task;

enum feed_extent {
    FEED_NOTHING,
    FEED_UP_TO_BOUNDARY,
    FEED_EVERYTHING,
};

struct feed {
    enum feed_extent extent;
    struct pool_rank boundary;
    bool fetching;
    bool overtaken; /* the boundary moved back while the fetch was under way */
    int64_t retry_ns;
    struct store_op op;
};

/* Brings on what time does to stored tasks: delays and deadlines end, old results go. */
struct sweep {
    struct timer timer;
    bool running;
    struct store_op op;
};

/* Takes over a durable task, not yet enrolled, that the store has just made ready or delayed. */
void feed_receive(struct task *task);
/* The same for the rows of a store operation, which it frees. */
void feed_receive_rows(struct store_row *rows);
/* Queues an enrolled ready task that is in no place, or leaves it to the disk. */
void feed_place(struct task *task);
/* Frees an enrolled ready task that is in no place. It will be read again in its turn. */
void feed_shelve(struct task *task);
/* Shelves all that have not started, except those a running task awaits during a stop. */
void feed_shelve_all(struct executor *executor);
/* Starts again from the head of the backlog, as after a change of order. */
void feed_rewind(struct executor *executor);
/* Trims or refills the window. Returns when to call again, or NEVER. */
int64_t feed_tend(struct executor *executor);

/* Whether stored tasks may start. */
bool feed_is_open(const struct executor *executor);
/* Whether tasks on disk have a claim to their turn, and whether one may be ahead of `task`. */
bool feed_has_more(const struct executor *executor);
bool feed_is_ahead_of(const struct executor *executor, const struct pool_task *task);

void sweep_init(struct sweep *sweep);
/* Has a sweep run no later than that. */
void sweep_by(struct executor *executor, int64_t due_ns);
/* Has one run when this newly stored state needs it. */
void sweep_for(struct executor *executor, const struct task_record *record);
