/* Tells what became of each line of `submit --lines`, and shows progress on a terminal. Any thread
 * may call the functions between tally_start() and tally_finish(). */
#pragma once

#include "client/executor.h"
#include "common/buffer.h"

struct line_task {
    size_t line; /* from 1 */
    int64_t id;
};

struct tally;

/* `waits` says that results are printed, rather than ids. */
struct tally *tally_start(bool waits, bool json);

void tally_accepted(struct tally *tally, const struct line_task *tasks, size_t count);
void tally_refused(struct tally *tally, size_t first_line, size_t count, enum executor_code code,
                   const char *reason);
/* `text` is the result, or the error. */
void tally_ended(struct tally *tally, struct line_task task, enum executor_code code,
                 struct slice text);

/* Frees the tally, and returns the exit status. */
int tally_finish(struct tally *tally);
