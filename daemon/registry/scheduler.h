/* Decides what may start. An executor with nothing to wait for leaves its pool's gate open, and the
 * threads serve themselves. Otherwise the gate is closed, and each start is granted here: a thread,
 * a rate slot and every resource together, or none of them. */
#pragma once

#include "daemon/registry/resources.h"

void scheduler_init(struct registry *registry);
/* Replaces the executor's resources. `names` ends in NULL. The gate stays closed until
 * scheduler_set_gate(), so that the handler can be changed first. */
void scheduler_set_uses(struct executor *executor, char *const *names);
void scheduler_set_gate(struct executor *executor);
/* Leaves opening it to scheduler_run(), when all the tasks that came together are in the queue. */
void scheduler_close_gate_if_needed(struct executor *executor);
/* Tells the pool about the tasks that are not in its queue. */
void scheduler_report_outside(struct executor *executor);
/* The admission rule, for a prepared task that is not durable. */
bool scheduler_offer(struct task *task);
/* Whether a thread has been given the task, although it may not have begun the attempt yet. */
bool scheduler_has_started(const struct task *task);
void scheduler_thread_freed(struct task *task);
/* As far as a pause, the rate, the breaker and an outage go. */
int64_t scheduler_earliest_start_ns(const struct executor *executor);
/* Starts what can start. Returns when to call again, or NEVER. */
int64_t scheduler_run(struct executor *executor);
