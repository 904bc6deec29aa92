#include "daemon/handlers/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/containers.h"
#include "daemon/handlers/descendants.h"
#include "daemon/handlers/spawn.h"

/* No signal tells of a group's last member if some other process reaps it. */
#define GROUP_CHECK_MS 100

/* A process whose line is open. */
struct child {
    pid_t pid;
    int line;
    bool exited;
    bool leased;
    UT_hash_handle hh;      /* in `running` until it exits */
    LIST_ENTRY(child) link; /* then in `exited` until its group is empty */
};

struct guard {
    struct guard_fds fds;
    int epoll;
    int child_signals;
    struct rlimit file_limit; /* as the daemon was started with */
    struct child *running;
    LIST_HEAD(, child) exited;
};

static void send_report(int socket, enum report_kind kind, int value)
{
    send(socket, &(struct report){kind, value}, sizeof(struct report), MSG_NOSIGNAL);
}

static bool watch(const struct guard *guard, int fd, void *subject)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = subject};
    return epoll_ctl(guard->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void hang_up(const struct guard *guard, struct child *child)
{
    epoll_ctl(guard->epoll, EPOLL_CTL_DEL, child->line, NULL);
    close(child->line);
    free(child);
}

static void forget(struct guard *guard, struct child *child)
{
    if (child->exited)
        LIST_REMOVE(child, link);
    else
        HASH_DEL(guard->running, child); // NOLINT(clang-analyzer-core.NullDereference): not empty
    hang_up(guard, child);
}

static void signal_child(const struct child *child, int signal_number)
{
    kill(-child->pid, signal_number);
    if (!child->exited && getpgid(child->pid) != child->pid)
        kill(child->pid, signal_number);
}

/* The timer is never read, so it stays readable until it is set again. */
static void enforce_lease(const struct guard *guard, const struct child *child)
{
    if (child->leased && poll(&(struct pollfd){guard->fds.lease, POLLIN, 0}, 1, 0) == 1)
        signal_child(child, SIGKILL);
}

static void enforce_lease_on_all(const struct guard *guard)
{
    for (const struct child *child = guard->running; child; child = child->hh.next)
        enforce_lease(guard, child);
    for (struct child *child = LIST_FIRST(&guard->exited); child; child = LIST_NEXT(child, link))
        enforce_lease(guard, child);
}

static void start_child(struct guard *guard, const struct spawn_request *request, const int *fds,
                        size_t fd_count, bool complete)
{
    struct child *child = NEW(struct child);
    child->line = fds[SPAWN_LINE];
    if (!complete)
        child->pid = -EMFILE;
    else if (!watch(guard, child->line, child))
        child->pid = -errno;
    else
        child->pid = spawn_process(request, fds, fd_count, &guard->file_limit);
    for (size_t i = SPAWN_LINE + 1; i < fd_count; i++)
        close(fds[i]);
    if (child->pid < 0) {
        send_report(child->line, REPORT_NOT_STARTED, -child->pid);
        hang_up(guard, child);
        return;
    }
    send_report(child->line, REPORT_STARTED, child->pid);
    HASH_ADD_INT(guard->running, pid, child);
    child->leased = request->leased;
    enforce_lease(guard, child);
}

/* Returns false once the daemon has shut the socket down. */
static bool serve_request(struct guard *guard)
{
    struct spawn_request request;
    union spawn_rights rights;
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof request},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    if (recvmsg(guard->fds.control, &message, MSG_CMSG_CLOEXEC) != sizeof request)
        return false;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    size_t count = header ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    if (count) {
        int fds[MOST_SPAWN_FDS];
        count = MIN(count, COUNT_OF(fds));
        memcpy(fds, CMSG_DATA(header), count * sizeof(int));
        start_child(guard, &request, fds, count, !(message.msg_flags & MSG_CTRUNC));
    }
    return true;
}

static void serve_line(struct guard *guard, struct child *child)
{
    int signal_number;
    if (recv(child->line, &signal_number, sizeof signal_number, 0) != sizeof signal_number) {
        forget(guard, child);
    } else if (signal_number >= 0) {
        signal_child(child, signal_number);
    } else {
        child->leased = signal_number == LINE_LEASED;
        enforce_lease(guard, child);
    }
}

static void reap(struct guard *guard)
{
    struct signalfd_siginfo ignored;
    if (read(guard->child_signals, &ignored, sizeof ignored) < 0)
        return;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        struct child *child;
        HASH_FIND_INT(guard->running, &pid, child);
        if (!child)
            continue;
        HASH_DEL(guard->running, child);
        child->exited = true;
        LIST_INSERT_HEAD(&guard->exited, child, link);
        send_report(child->line, REPORT_EXITED, status);
    }
}

static void forget_empty_groups(struct guard *guard)
{
    for (struct child *child = LIST_FIRST(&guard->exited), *next; child; child = next) {
        next = LIST_NEXT(child, link);
        if (kill(-child->pid, 0) < 0 && errno == ESRCH)
            forget(guard, child);
    }
}

/* One event at a time, because serving one may free the subject of another. */
static void serve(struct guard *guard)
{
    for (bool serving = true; serving; forget_empty_groups(guard)) {
        struct epoll_event event;
        int timeout = LIST_EMPTY(&guard->exited) ? -1 : GROUP_CHECK_MS;
        if (epoll_wait(guard->epoll, &event, 1, timeout) != 1)
            continue;
        if (event.data.ptr == &guard->fds.daemon)
            serving = false;
        else if (event.data.ptr == &guard->fds.control)
            serving = serve_request(guard);
        else if (event.data.ptr == &guard->child_signals)
            reap(guard);
        else if (event.data.ptr == &guard->fds.lease)
            enforce_lease_on_all(guard);
        else
            serve_line(guard, event.data.ptr);
    }
}

/* Leaves nothing open that a handler could inherit, and no number free that dup2() will target. */
static bool tidy_descriptors(struct guard_fds fds)
{
    int highest = MAX(MAX(fds.control, fds.lease), MAX(fds.daemon, fds.lock));
    closefrom(highest + 1);
    for (int fd = STDERR_FILENO + 1; fd < highest; fd++)
        if (fd != fds.control && fd != fds.daemon && fd != fds.lock && fd != fds.lease)
            close(fd);
    int filler;
    do
        filler = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (filler >= 0 && filler < MOST_CHILD_FDS - 1);
    return filler >= 0;
}

static bool set_up(struct guard *guard)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    prctl(PR_SET_NAME, "executor-guard");
    if (setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || !tidy_descriptors(guard->fds))
        return false;
    getrlimit(RLIMIT_NOFILE, &guard->file_limit);
    rlim_t most_files = guard->file_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most_files, most_files});

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    guard->child_signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    guard->epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event lease = {.events = EPOLLIN | EPOLLET, .data.ptr = &guard->fds.lease};
    return guard->child_signals >= 0 && guard->epoll >= 0 &&
           epoll_ctl(guard->epoll, EPOLL_CTL_ADD, guard->fds.lease, &lease) == 0 &&
           watch(guard, guard->child_signals, &guard->child_signals) &&
           watch(guard, guard->fds.control, &guard->fds.control) &&
           watch(guard, guard->fds.daemon, &guard->fds.daemon);
}

void guard_run(struct guard_fds fds)
{
    struct guard guard = {.fds = fds};
    if (!set_up(&guard)) {
        send_report(fds.control, REPORT_NOT_STARTED, errno);
        _exit(EXIT_FAILURE);
    }
    send_report(fds.control, REPORT_STARTED, getpid());
    serve(&guard);
    /* All at once first, so that no handler goes on working while /proc is searched. */
    for (const struct child *child = guard.running; child; child = child->hh.next)
        kill(-child->pid, SIGKILL);
    descendants_kill(NO_SESSION);
    _exit(EXIT_SUCCESS);
}
