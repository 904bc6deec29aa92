#include "daemon/handlers/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/memory.h"
#include "daemon/handlers/database_lock.h"
#include "daemon/handlers/descendants.h"
#include "daemon/handlers/descriptors.h"
#include "daemon/handlers/guard.h"

struct supervisor {
    pid_t pid;
    int pidfd;
    int control;
    int lock;
    int lease;
    bool reaped;
    bool found_no_database;
};

static int open_pidfd(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static bool open_socket_pair(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
}

static pid_t await_start(int socket)
{
    struct report report;
    if (TEMP_FAILURE_RETRY(recv(socket, &report, sizeof report, 0)) != sizeof report)
        return -ESHUTDOWN;
    return report.kind == REPORT_STARTED ? report.value : -report.value;
}

/* Returns 0 or a negative errno. */
static int fork_guard(struct supervisor *supervisor)
{
    int ends[2];
    /* An inherited SIG_IGN would make the kernel throw exit statuses away. */
    signal(SIGCHLD, SIG_DFL);
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || access("/proc/self", F_OK) < 0 ||
        (supervisor->lease = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0 ||
        !open_socket_pair(ends))
        return -errno;
    supervisor->control = ends[0];
    struct guard_fds fds = {ends[1], open_pidfd(getpid()), supervisor->lock, supervisor->lease};
    supervisor->pid = fds.daemon < 0 ? -1 : fork();
    if (supervisor->pid == 0)
        guard_run(fds);
    fd_close(&fds.control);
    fd_close(&fds.daemon);
    if (supervisor->pid < 0 || (supervisor->pidfd = open_pidfd(supervisor->pid)) < 0)
        return -errno;
    pid_t started = await_start(supervisor->control);
    return MIN(started, 0);
}

struct supervisor *supervisor_start(const char *database, struct buffer *error)
{
    int lock = database_lock(database, error);
    if (lock < 0 && errno == EBUSY)
        buffer_append_string(error, ", or give this one its own database");
    if (lock < 0)
        return NULL;
    struct supervisor *supervisor = NEW(struct supervisor);
    *supervisor = (struct supervisor){.pidfd = -1, .control = -1, .lock = lock, .lease = -1};
    supervisor->found_no_database = access(database, F_OK) < 0;
    int result = fork_guard(supervisor);
    if (result == 0)
        return supervisor;
    buffer_printf(error, "cannot start the supervisor, which needs Linux 5.3 and /proc: %s",
                  strerror(-result));
    supervisor_free(supervisor);
    return NULL;
}

pid_t supervisor_pid(const struct supervisor *supervisor)
{
    return supervisor->pid;
}

int supervisor_death_fd(const struct supervisor *supervisor)
{
    return supervisor->pidfd;
}

int supervisor_lease_timer(const struct supervisor *supervisor)
{
    return supervisor->lease;
}

bool supervisor_found_no_database(const struct supervisor *supervisor)
{
    return supervisor->found_no_database;
}

static int send_request(int control, const struct launch *launch, int line, int strings)
{
    int fds[MOST_SPAWN_FDS] = {[SPAWN_LINE] = line, [SPAWN_STRINGS] = strings};
    memcpy(fds + SPAWN_CHILD, launch->fds, launch->fd_count * sizeof(int));
    size_t size = (SPAWN_CHILD + launch->fd_count) * sizeof(int);
    union spawn_rights rights = {.space = {0}};
    rights.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), fds, size);

    struct spawn_request request = {launch->argument_count, launch->strings.size, launch->leased};
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof request},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_SPACE(size)};
    if (TEMP_FAILURE_RETRY(sendmsg(control, &message, MSG_NOSIGNAL)) >= 0)
        return 0;
    return errno == EPIPE || errno == ECONNRESET || errno == ENOTCONN ? -ESHUTDOWN : -errno;
}

pid_t supervisor_spawn(struct supervisor *supervisor, const struct launch *launch, int *line)
{
    int ends[2];
    if (!open_socket_pair(ends))
        return -errno;
    int strings = memory_file_new("launch", launch->strings);
    int result = strings < 0 ? -errno : send_request(supervisor->control, launch, ends[1], strings);
    fd_close(&strings);
    fd_close(&ends[1]);
    pid_t pid = result < 0 ? result : await_start(ends[0]);
    if (pid < 0)
        fd_close(&ends[0]);
    *line = ends[0];
    return pid;
}

void supervisor_kill_all(struct supervisor *supervisor)
{
    if (supervisor->pid <= 0 || supervisor->reaped)
        return;
    supervisor->reaped = true;
    shutdown(supervisor->control, SHUT_RDWR);
    kill(supervisor->pid, SIGCONT);
    int status;
    /* No handler is in the daemon's session, but a logger that a start-up script forked may be. */
    if (TEMP_FAILURE_RETRY(waitpid(supervisor->pid, &status, 0)) < 0 || status != 0)
        descendants_kill(getsid(0));
}

void supervisor_free(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    supervisor_kill_all(supervisor);
    fd_close(&supervisor->pidfd);
    fd_close(&supervisor->control);
    fd_close(&supervisor->lease);
    fd_close(&supervisor->lock);
    free(supervisor);
}
