/* Tasks in the order of their arrival. Not thread-safe. Zeroed, a line is empty. */
#pragma once

#include "common/macros.h"
#include "pool/pool.h"

#include <utlist.h>

struct pool_line {
    struct pool_task *tasks;
    uint64_t arrivals;
    int64_t latest_ready_ns;
};

/* Gives a task that arrives its age, whether or not it then stands in the line. */
static inline void pool_line_stamp(struct pool_line *line, struct pool_task *task)
{
    line->latest_ready_ns = MAX(line->latest_ready_ns, task->ready_ns);
    bool in_turn = task->ages_in_turn || task->ready_ns == 0;
    task->by_age.key =
        (struct pool_key){in_turn ? line->latest_ready_ns : task->ready_ns, ++line->arrivals};
}

static inline void pool_line_append(struct pool_line *line, struct pool_task *task)
{
    task->in_line = true;
    DL_APPEND(line->tasks, task);
}
