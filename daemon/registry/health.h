/* The two reasons to start only probes: the breaker is open, or the handler cannot start. */
#pragma once

#include "daemon/registry/task.h"

void health_note(struct executor *executor, enum verdict verdict, struct blob *error);
/* The start_listener of a handler, whose context is the executor. */
void health_note_start(void *context, struct blob *error);
/* Ends an outage whose backoff is over, if the handler has started since. Returns when to call
 * again, or NEVER. */
int64_t health_tend(struct executor *executor);
/* After a reload or a restart, which may have mended the handler or removed the breaker. */
void health_review(struct executor *executor);
/* Queues the task that failed as a probe longest ago. Returns false if there is none. */
bool health_recall_probed(struct executor *executor);
