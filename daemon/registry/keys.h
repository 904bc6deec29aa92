/* KEY order for tasks that are not durable, and between them and durable ones. The store orders
 * the durable ones among themselves. */
#pragma once

#include "daemon/registry/task.h"

/* Whether a new task that is not durable has to wait, or has to ask the store. */
bool keys_are_contended(const struct task *task);
/* For an accepted task that is not durable. One in PLACE_KEY is released in its turn. */
void keys_join(struct task *task);
/* For a ready durable task: parks it if an earlier task in memory has its key. */
bool keys_hold_back(struct task *task);
void keys_leave(struct task *task);
/* Has those that wait behind this durable task look again. */
void keys_stored_task_left(const struct task *task);
/* Has all look again. During a stop, cancels those behind a durable task that will not run. */
void keys_review(struct executor *executor);
