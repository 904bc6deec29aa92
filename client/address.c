#include "client/address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/error.h"
#include "common/clock.h"
#include "common/paths.h"
#include "common/resp.h"

#define LONGEST_PATH (sizeof((struct sockaddr_un){0}.sun_path) - 1)

static const char *socket_from_environment(void)
{
    const char *path = secure_getenv("EXECUTORD_SOCKET");
    return path && *path ? path : NULL;
}

/* Absolute if that fits, so that reconnecting still works after chdir(). */
static char *anchored_copy(const char *path)
{
    char folder[LONGEST_PATH], *absolute;
    if (path[0] == '/' || !getcwd(folder, sizeof folder) ||
        strlen(folder) + 1 + strlen(path) > LONGEST_PATH)
        return strdup(path);
    return asprintf(&absolute, "%s/%s", folder, path) < 0 ? NULL : absolute;
}

static enum executor_code add_path(struct address *address, char *path)
{
    if (!path)
        return error_no_memory();
    address->paths[address->count++] = path;
    return EXECUTOR_OK;
}

static enum executor_code add_defaults(struct address *address)
{
    errno = 0;
    char *own = paths_default_socket();
    if (!own && errno == ENOMEM)
        return error_no_memory();
    if (own && strcmp(own, SYSTEM_SOCKET_PATH) != 0)
        add_path(address, own);
    else
        free(own);
    return add_path(address, strdup(SYSTEM_SOCKET_PATH));
}

enum executor_code address_look_up(struct address *address, const char *path)
{
    path = path ?: socket_from_environment();
    if (!path)
        return add_defaults(address);
    if (!*path)
        return error_set(EXECUTOR_INVALID, "the socket's path is empty");
    if (strlen(path) > LONGEST_PATH)
        return error_set(EXECUTOR_INVALID,
                         "the socket's path is too long (%zu bytes, at most %zu): %s", strlen(path),
                         LONGEST_PATH, path);
    return add_path(address, anchored_copy(path));
}

void address_free(struct address *address)
{
    for (size_t i = 0; i < address->count; i++)
        free(address->paths[i]);
}

static bool same_file(const char *a, const char *b)
{
    struct stat first, second;
    return strcmp(a, b) == 0 || (stat(a, &first) == 0 && stat(b, &second) == 0 &&
                                 first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

int64_t address_parent_task(const struct address *address)
{
    const char *task = secure_getenv("EXECUTOR_TASK_ID"), *path = socket_from_environment();
    int64_t id;
    if (!task || !path || !resp_parse_integer(slice_of(task), &id) || id < 0)
        return 0;
    return same_file(path, address->paths[0]) ? id : 0;
}

/* A blocking connect waits for room in a full listen backlog, for as long as the send timeout. */
static int connect_to(int fd, const char *path, int64_t deadline_ns)
{
    struct sockaddr_un target = {.sun_family = AF_UNIX};
    if (strlen(path) > LONGEST_PATH)
        return -ENAMETOOLONG;
    memcpy(target.sun_path, path, strlen(path) + 1);
    do {
        int64_t left_ns = MAX(MIN(deadline_ns - clock_now_ns(), HOUR), MILLISECOND);
        struct timeval limit = {left_ns / SECOND, left_ns % SECOND / MICROSECOND};
        if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
            connect(fd, (struct sockaddr *)&target, sizeof target) == 0)
            return 0;
        if (errno != EINTR && errno != EAGAIN)
            return -errno;
    } while (clock_now_ns() < deadline_ns);
    return -ETIMEDOUT;
}

bool address_connect(struct address *address, int fd, int64_t deadline_ns, struct buffer *problem)
{
    const char *chosen = atomic_load(&address->chosen);
    for (size_t i = 0; i < address->count; i++) {
        const char *path = address->paths[i];
        if (chosen && chosen != path)
            continue;
        int error = connect_to(fd, path, deadline_ns);
        if (!error) {
            atomic_store(&address->chosen, path);
            return true;
        }
        buffer_printf(problem, "%s %s (%s)", problem->size ? " or" : "cannot reach executord at",
                      path, strerrordesc_np(-error));
        if (error == -ETIMEDOUT) /* a daemon is there: do not pass it over for another */
            break;
    }
    return false;
}
