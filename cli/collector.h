/* Waits for tasks' results, in order and on a thread of its own, while more are submitted. */
#pragma once

#include "cli/tally.h"

struct collector;

/* At most `window` tasks are meant to be outstanding. Returns NULL after reporting why. */
struct collector *collector_start(executor_client *client, struct tally *tally, int64_t timeout_ms,
                                  size_t window);
/* Waits until the window has room, and returns for how many tasks. */
size_t collector_wait_for_room(struct collector *collector);
void collector_add(struct collector *collector, const struct line_task *tasks, size_t count);
/* Waits for the rest, and frees the collector. */
void collector_finish(struct collector *collector);
