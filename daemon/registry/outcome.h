/* How attempts and tasks end. A durable task's outcome shows only once it is on disk. */
#pragma once

#include "daemon/registry/task.h"

/* Posted by the pool thread, with the task's `finished`. */
void task_attempt_finished(struct loop_call *call);

/* These take an enrolled task that is in no place, and may free it. task_end() takes over
 * `output`, which replaces the task's own. */
void task_end(struct task *task, enum task_state state, struct blob *output);
void task_expire(struct task *task);
void task_cancel(struct task *task, const char *reason);

/* For a task that a thread has. It is cancelled once the attempt has stopped. */
void task_cancel_attempt(struct task *task);

/* For an attempt that goes on past the task's deadline. It keeps its thread and its keys until it
 * ends, but callers do not wait for that. Safe before it is stored, since the deadline is. */
void task_show_as_expired(struct task *task);

/* Makes the state just put in the record visible: at once, or for a durable task once stored. */
void task_settle(struct task *task);
/* Counts that state, and tells those who wait for it. */
void task_announce(struct task *task);

#define CANCELLED_ON_REQUEST "on request"
#define CANCELLED_BY_STOP "the daemon stopped, and the task is not durable"
