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
/* Returns once no descendant of any handler is left, even if the supervisor died first. Pool
 * threads may still be at work: their processes die and they can start no more. */
void supervisor_kill_all(struct supervisor *supervisor);
/* Kills what is left and gives up the lock. Takes NULL. */
void supervisor_free(struct supervisor *supervisor);
