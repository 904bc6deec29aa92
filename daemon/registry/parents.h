/* Running tasks that wait for other tasks, and the search for deadlock among them. */
#pragma once

#include "daemon/registry/waits.h"

/* The running task on whose behalf the caller acts, or NULL. `claimed` is its own word, or 0. */
struct task *parent_of(struct registry *registry, const struct caller *caller, uint64_t claimed);
void parent_add_wait(struct task *parent, struct wait *wait);
void parent_remove_wait(struct wait *wait);
/* Its attempt is over: any waits that it left behind hold nothing up. */
void parent_finished(struct task *task);

/* Whether nothing could ever run the target while `parent` waits for it. */
bool parent_would_deadlock(struct task *parent, const struct wait_target *target);
/* Refuses the waits that smaller limits have made hopeless. */
void parents_review(struct registry *registry);
/* One of the executor's queued tasks that a running task waits for, or NULL. */
struct task *parents_queued_child(const struct executor *executor);
/* Those that running tasks wait for and that are not in memory. The caller frees the items. */
struct store_ids parents_absent_children(const struct executor *executor);
void answer_deadlock(struct request *request, struct executor *executor);
