/* Where the daemon is, and connecting to it. */
#pragma once

#include <stdatomic.h>

#include "client/executor.h"
#include "common/buffer.h"

struct address {
    char *paths[2]; /* in the order to try them */
    size_t count;
    /* The path that answered first. Another daemon would give the same ids to other tasks, so no
     * other path is tried after that. */
    _Atomic(const char *) chosen;
};

/* Fills a zeroed address, which needs address_free() after a failure too. `path` may be NULL. */
enum executor_code address_look_up(struct address *address, const char *path);
void address_free(struct address *address);

/* The task that this process is the handler of, if the daemon at `address` started it; or 0. */
int64_t address_parent_task(const struct address *address);

/* Connects the blocking socket `fd`, or says in `problem` what each path gave. Any thread. */
bool address_connect(struct address *address, int fd, int64_t deadline_ns, struct buffer *problem);
