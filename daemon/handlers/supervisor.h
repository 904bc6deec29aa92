/* A small child process that starts every handler process and is subreaper for all their
 * descendants. When the daemon ends, however it ends, the supervisor kills them all, and holds
 * the database's lock until the last is gone. It leads a session of its own, in which each handler
 * leads a process group. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

struct supervisor;

/* Call before any thread exists. Creates the database's folder if need be and takes the lock: it
 * fails if another daemon is alive, and waits while a dead one's handlers are being killed.
 * Returns NULL with the reason in `error`. */
struct supervisor *supervisor_start(const char *database, struct buffer *error);
pid_t supervisor_pid(const struct supervisor *supervisor);
/* Becomes readable if the supervisor dies; the daemon must then stop. */
int supervisor_death_fd(const struct supervisor *supervisor);
/* A timerfd on the monotonic clock. While it has gone off, no leased process lives. */
int supervisor_lease_timer(const struct supervisor *supervisor);
/* Returns once no descendant of any handler is left, even if the supervisor died first. Pool
 * threads may still be at work: their processes die and they can start no more. */
void supervisor_kill_all(struct supervisor *supervisor);
/* Kills what is left and gives up the lock. Takes NULL. */
void supervisor_free(struct supervisor *supervisor);

/* For the handlers. */

/* Whether there was no database yet when the lock was taken. */
bool supervisor_found_no_database(const struct supervisor *supervisor);

struct launch {
    struct slice strings; /* the folder, the arguments and the environment, each with its NUL */
    size_t argument_count;
    const int *fds; /* become the process's descriptors, from 0; the caller closes its own */
    size_t fd_count;
    bool leased; /* see guard.h */
};

/* Any thread. Returns the pid and sets *line (see guard.h), or returns a negative errno, which is
 * -ESHUTDOWN if the supervisor is gone. */
pid_t supervisor_spawn(struct supervisor *supervisor, const struct launch *launch, int *line);
