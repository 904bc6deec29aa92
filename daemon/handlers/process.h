/* A command's or worker's process, seen from the pool thread that owns it. */
#pragma once

#include "daemon/handlers/runner.h"

#define SUPERVISOR_GONE "the supervisor of the handlers' processes has ended"

struct process {
    pid_t pid; /* also its group's id */
    int line;  /* readable when there is news; -1 once the whole group is gone */
    bool exited;
    bool lost; /* it ended with the supervisor, and has no status */
    bool leased;
    int status;
};

/* Starts the runner's argv with `fds` as its descriptors from 0. `attempt` is NULL for a worker. */
bool process_start(struct process *process, struct runner *runner, const struct attempt *attempt,
                   const int *fds, size_t fd_count, struct buffer *error);
/* For a worker, before it gets a task. See guard.h. */
void process_set_leased(struct process *process, bool leased);
/* Does not wait. */
void process_read_news(struct process *process);
/* Returns when it has exited, at `until_ns`, or when the runner's attempt is to stop. */
void process_await_exit(struct process *process, struct runner *runner, int64_t until_ns);

/* A pipe that is read meanwhile, so that a process is not stuck writing when it should be ending.
 * `read` sets *fd to -1 at end of file. */
struct drain {
    const int *fd;
    void (*read)(void *context);
    void *context;
};

/* SIGTERM to the group, then SIGKILL after kill_after or on STOP_NOW. Returns once it is gone. */
void process_end(struct process *process, struct runner *runner, const struct drain *drains,
                 size_t drain_count);
/* Appends how it ended, such as "exited with status 3". */
void process_describe_exit(const struct process *process, struct buffer *out);

/* Appends `bytes`, and keeps the last LONGEST_ERROR_TEXT of the whole. */
void tail_append(struct buffer *tail, struct slice bytes);
