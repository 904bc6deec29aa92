/* Which durable tasks are inside a plugin, kept in a mapped file beside the database. Marking costs
 * a store to memory, and the kernel keeps it when the daemon dies. Nothing is synced: a loss of
 * power is no plugin's fault. The file exists only once a plugin has had a durable task. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "common/buffer.h"

/* These numbers are in the file. */
enum mark_state {
    MARK_RUNNING, /* beside others */
    MARK_SUSPECT, /* was running at a crash, and must run alone */
    MARK_ALONE,   /* is running alone */
    MARK_CRASHED, /* was running alone at a crash, and has yet to be charged for it */
    MARK_CULPRIT, /* has been charged, and must run alone */
};

/* A cache line each, because every thread keeps writing to its own. */
struct mark {
    _Alignas(64) _Atomic uint64_t task_id; /* 0: none */
    _Atomic uint32_t state;
    int64_t crashed_at_ms;
};

struct crash_marks;

/* Turns what the last daemon left running into suspects. With `forget`, as for a new database
 * whose ids start over, drops all marks instead. Returns NULL with the reason in `error`. */
struct crash_marks *crash_marks_open(const char *database, bool forget, struct buffer *error);
void crash_marks_note_clean_stop(struct crash_marks *marks);
/* Takes NULL. */
void crash_marks_close(struct crash_marks *marks);

/* Any thread. A mark for one thread's use, in MARK_RUNNING; or NULL with the reason in `error`. */
struct mark *crash_marks_take(struct crash_marks *marks, struct buffer *error);
void crash_marks_give_back(struct crash_marks *marks, struct mark *mark);
/* The task's mark if it is under suspicion, or NULL. Setting its task_id to 0 clears the task. */
struct mark *crash_marks_find(const struct crash_marks *marks, uint64_t task_id);
