/* The supervisor's own process, and what the daemon says to it.
 *
 * To start a process, a pool thread sends a spawn_request with descriptors on the control socket.
 * One of them is a socket for that process alone, its "line". The guard sends reports on the line,
 * and closes it once the process's group is empty. The thread sends signal numbers on it: only
 * the guard, which does the reaping, knows whether a pid still means the same process.
 *
 * A process that runs a task claimed from a shared store is "leased". The guard kills those when
 * the lease's timer goes off, which needs nothing of the daemon. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#define MOST_CHILD_FDS 5

enum spawn_fd {
    SPAWN_LINE,
    SPAWN_STRINGS, /* a file of NUL-terminated strings: folder, arguments, environment */
    SPAWN_CHILD,   /* the process's descriptor 0; the others follow */
    MOST_SPAWN_FDS = SPAWN_CHILD + MOST_CHILD_FDS,
};

struct spawn_request {
    size_t argument_count;
    size_t strings_size;
    size_t leased; /* a truth value, as wide as the rest so that no padding is sent */
};

/* What a line carries besides signal numbers. */
enum {
    LINE_LEASED = -1,
    LINE_NOT_LEASED = -2,
};

union spawn_rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(MOST_SPAWN_FDS * sizeof(int))];
};

enum report_kind {
    REPORT_STARTED,     /* the value is the pid */
    REPORT_NOT_STARTED, /* an errno */
    REPORT_EXITED,      /* a wait status */
};

struct report {
    enum report_kind kind;
    int value;
};

struct guard_fds {
    int control;
    int daemon; /* a pidfd */
    int lock;
    int lease; /* a timerfd that the daemon keeps putting off */
};

/* Call in a new child of a process that has one thread. Sends one report on the control socket when
 * it is ready. Ends when the daemon dies or shuts that socket down. */
_Noreturn void guard_run(struct guard_fds fds);
