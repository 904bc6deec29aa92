/* Starts a process for the guard, which has one thread. */
#pragma once

#include <sys/resource.h>

#include "daemon/handlers/guard.h"

/* `fds` is indexed by enum spawn_fd, and each is at least MOST_CHILD_FDS. The process gets
 * `file_limit` as its RLIMIT_NOFILE. Returns its pid, or a negative errno. */
pid_t spawn_process(const struct spawn_request *request, const int *fds, size_t fd_count,
                    const struct rlimit *file_limit);
