/* A hosted executor's attempts that have failed since one last succeeded. Loop thread only. */
#pragma once

#include "daemon/registry/state.h"

struct executor;
struct task;

struct failing {
    uint64_t attempts;
    int64_t latest_ns;
    uint64_t task; /* the latest's, as are the next two */
    uid_t owner;
    struct blob *error;
};

/* Once the attempt's error is in the task's record. */
void failing_note(const struct task *task);
void failing_clear(struct failing *failing);
/* A phrase for the caller to free, or NULL if the failures are too few or too old to mention. */
char *failing_describe(const struct executor *executor, const struct caller *caller);
