#include "daemon/server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/base/lock_file.h"
#include "daemon/base/memory.h"
#include "daemon/base/service.h"

static bool refuse_as_taken(const char *path, struct buffer *error)
{
    buffer_printf(error,
                  "another program listens on %s; stop it, or give this daemon its own `socket`",
                  path);
    return false;
}

static bool take_lock(struct listener *listener, const char *path, struct buffer *error)
{
    char *lock_path = format_string("%s-lock", path);
    listener->lock = open_lock_file(lock_path, error);
    free(lock_path);
    if (listener->lock < 0)
        return false;
    return fcntl(listener->lock, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 ||
           refuse_as_taken(path, error);
}

static bool remove_stale(const struct sockaddr_un *address, struct buffer *error)
{
    const char *path = address->sun_path;
    struct stat file;
    if (lstat(path, &file) < 0)
        return true;
    if (!S_ISSOCK(file.st_mode)) {
        buffer_printf(error, "%s exists and is not a socket; move it, or change `socket`", path);
        return false;
    }
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool stale = connect(probe, address, sizeof *address) < 0 && errno == ECONNREFUSED;
    close(probe);
    if (stale)
        unlink(path);
    return stale || refuse_as_taken(path, error);
}

bool listener_set_group(const struct listener *listener, gid_t group, struct buffer *error)
{
    if (group == (gid_t)-1 || lchown(listener->path, (uid_t)-1, group) == 0)
        return true;
    buffer_printf(error, "cannot give %s to `socket_group`: %m; the daemon's user must be in it",
                  listener->path);
    return false;
}

/* A socket unit's default mode lets every user in. */
static bool adopt(struct listener *listener, const struct config *config, struct buffer *error)
{
    const char *path = config->socket;
    struct stat file;
    listener->activated = true;
    listener->path = must(strdup(path));
    if (stat(path, &file) < 0 || ((file.st_mode & S_IRWXO) && chmod(path, 0660) < 0)) {
        buffer_printf(error, "cannot close %s to other users: %m; set SocketMode=0660", path);
        return false;
    }
    return file.st_gid == config->socket_group ||
           listener_set_group(listener, config->socket_group, error);
}

bool listener_open(struct listener *listener, const struct config *config, struct buffer *error)
{
    const char *path = config->socket;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    *listener = (struct listener){.fd = -1, .lock = -1};
    if (strlen(path) >= sizeof address.sun_path) {
        buffer_printf(error, "%s is longer than a socket's path may be (107 bytes)", path);
        return false;
    }
    if (!service_take_socket(path, &listener->fd, error))
        return false;
    if (listener->fd >= 0)
        return adopt(listener, config, error);
    memcpy(address.sun_path, path, strlen(path));
    if (!take_lock(listener, path, error) || !remove_stale(&address, error))
        return false;
    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener->fd >= 0 && bind(listener->fd, &address, sizeof address) == 0) {
        listener->path = must(strdup(path));
        /* Nobody can connect before listen(), so the mode that bind() gave does no harm. */
        if (!listener_set_group(listener, config->socket_group, error))
            return false;
        if (chmod(path, 0660) == 0 && listen(listener->fd, INT32_MAX) == 0)
            return true;
    }
    buffer_printf(error, "cannot listen on %s: %m", path);
    return false;
}

void listener_unlink(struct listener *listener)
{
    if (listener->path && !listener->activated)
        unlink(listener->path);
    free(listener->path);
    listener->path = NULL;
}

void listener_close(struct listener *listener)
{
    listener_unlink(listener);
    close(listener->fd);
    close(listener->lock);
    listener->fd = listener->lock = -1;
}
