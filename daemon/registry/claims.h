/* The feed of a shared store. A stored task is in memory only while this host has claimed it, and
 * the host claims no more than it is about to start, so that the rest is there for the others. */
#pragma once

#include "daemon/registry/state.h"

struct executor;
struct task;

struct claims {
    bool more;    /* there may be ready tasks that nobody has claimed */
    bool surplus; /* the store may hold claims of ours for tasks that are not in memory */
    bool claiming;
    uint64_t appending, appending_bytes; /* the appends under way that want a claim */
    int64_t asked_ns, claimed_ns, retry_ns;
    int64_t round_trip_ns; /* of a claim, smoothed */
    /* The brief attempts that ended in the current span of time, and in the one before. */
    int64_t span_end_ns;
    uint32_t brief, brief_before;
    struct store_ids kept;
    struct store_op op;
};

/* Claims and gives back. Returns when to call again, or NEVER. */
int64_t claims_tend(struct executor *executor);
/* For a task whose append is about to be submitted: has a claim share its commit. */
void claims_join_append(struct task *task);
/* For when an append that wanted a claim has completed, however it did. */
void claims_take_appended(struct task *task);
/* For a ready task that is not going to be in memory. */
void claims_leave(const struct task *task);
/* Whether it was claimed under a lease that has ended. Any thread. */
bool claim_has_ended(const struct task *task);
void claims_note_attempt(struct executor *executor, int64_t run_ns);
/* Stops or drops the tasks whose claims have ended. */
void claims_abandon_ended(struct executor *executor);
