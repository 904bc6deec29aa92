#include "daemon/base/service.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "common/text.h"
#include "daemon/base/memory.h"

/* systemd drops a message of over 4096 bytes, and escaping can make four of one. */
#define LONGEST_STATUS 900
#define EXTENSION (30 * SECOND)
#define BEATS_PER_TIMEOUT 3

static struct {
    struct loop *loop;
    struct timer heartbeat;
    int64_t watchdog_ns; /* or NEVER */
    bool stopping;
} service;

static bool is_bound_to(int fd, const char *path, struct buffer *error)
{
    struct sockaddr_un address = {0};
    struct stat passed, configured;
    getsockname(fd, &address, &(socklen_t){sizeof address - 1});
    if (stat(address.sun_path, &passed) == 0 && stat(path, &configured) == 0 &&
        passed.st_dev == configured.st_dev && passed.st_ino == configured.st_ino)
        return true;
    buffer_printf(error,
                  "systemd passed the socket \"%s\", but the config's is %s; give ListenStream= "
                  "and `socket` the same path",
                  address.sun_path, path);
    return false;
}

bool service_take_socket(const char *path, int *fd, struct buffer *error)
{
    int count = sd_listen_fds(false);
    *fd = -1;
    if (count == 0)
        return true;
    if (count != 1 || sd_is_socket(SD_LISTEN_FDS_START, AF_UNIX, SOCK_STREAM, true) <= 0) {
        buffer_printf(error, "systemd must pass one listening Unix socket; give the socket unit "
                             "one ListenStream= with a path, and Accept=no");
        return false;
    }
    if (!is_bound_to(SD_LISTEN_FDS_START, path, error))
        return false;
    *fd = SD_LISTEN_FDS_START;
    fcntl(*fd, F_SETFL, O_NONBLOCK);
    return true;
}

static void notify(const char *state, const char *status)
{
    struct buffer message = {0};
    buffer_printf(&message, "%s\nSTATUS=", state);
    text_append_printable(&message, (struct slice){status, strnlen(status, LONGEST_STATUS)});
    sd_notify(false, buffer_string(&message));
    buffer_free(&message);
}

static void beat(struct timer *timer)
{
    int64_t timeout_ns = service.watchdog_ns;
    if (timeout_ns != NEVER)
        sd_notify(false, "WATCHDOG=1");
    if (service.stopping) {
        sd_notifyf(false, "EXTEND_TIMEOUT_USEC=%" PRId64, EXTENSION / MICROSECOND);
        timeout_ns = MIN(timeout_ns, EXTENSION);
    }
    if (timeout_ns != NEVER)
        timer_set(service.loop, timer, clock_now_ns() + timeout_ns / BEATS_PER_TIMEOUT);
}

void service_started(struct loop *loop, size_t executors)
{
    uint64_t watchdog_us;
    bool watched = sd_watchdog_enabled(false, &watchdog_us) > 0;
    service.loop = loop;
    service.heartbeat.fire = beat;
    service.watchdog_ns =
        watched ? (int64_t)MIN(watchdog_us, HOUR / MICROSECOND) * MICROSECOND : NEVER;
    service_reloaded(executors, NULL);
    beat(&service.heartbeat);
}

void service_reloading(void)
{
    if (!service.stopping)
        sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_now_ns() / MICROSECOND);
}

void service_reloaded(size_t executors, const char *refusal)
{
    if (service.stopping)
        return;
    char *status =
        format_string("Serving %zu executor%s%s%s", executors, executors == 1 ? "" : "s",
                      refusal ? "; the config file is not in force: " : "", refusal ?: "");
    notify("READY=1", status);
    free(status);
}

void service_stopping(const char *status)
{
    service.stopping = true;
    notify("STOPPING=1", status);
    beat(&service.heartbeat);
}
