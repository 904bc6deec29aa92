#include "daemon/config/path_watch.h"

#include <errno.h>
#include <limits.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "daemon/base/memory.h"
#include "daemon/config/file.h"

#define SELF_EVENTS (IN_DELETE_SELF | IN_MOVE_SELF)
#define FOLDER_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | SELF_EVENTS | IN_ONLYDIR)
#define FILE_EVENTS (IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | SELF_EVENTS)
#define MOST_READS 64

void path_watch_open(struct path_watch *watch)
{
    *watch = (struct path_watch){.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC), .file = -1};
}

void path_watch_close(struct path_watch *watch)
{
    if (watch->fd >= 0)
        close(watch->fd);
}

static bool read_events(struct path_watch *watch)
{
    _Alignas(struct inotify_event) char events[16 * KIB];
    bool written = false;
    ssize_t size;
    for (int i = 0; i < MOST_READS && (size = read(watch->fd, events, sizeof events)) > 0; i++) {
        const struct inotify_event *event;
        for (char *at = events; at < events + size; at += sizeof *event + event->len) {
            event = (const struct inotify_event *)at;
            bool write = event->wd == watch->file && (event->mask & (IN_MODIFY | IN_CLOSE_WRITE));
            if (write || (event->mask & IN_Q_OVERFLOW))
                watch->being_written = event->mask & IN_MODIFY;
            written = written || write;
        }
    }
    return written;
}

static int add_watch(struct path_watch *watch, const char *path, uint32_t events)
{
    int descriptor = inotify_add_watch(watch->fd, path, events);
    if (descriptor >= 0)
        watch->watches.descriptors[watch->watches.count++] = descriptor;
    return descriptor;
}

/* Watches the folder of the first part of the path that is a symlink, missing or the last. For a
 * symlink, returns the path with its target put in. */
static char *watch_next_turn(struct path_watch *watch, const char *path)
{
    char target[PATH_MAX], *prefix = NULL, *followed = NULL;
    const char *rest = path;
    ssize_t size;
    do {
        free(prefix);
        rest = strchrnul(rest + 1, '/');
        prefix = must(strndup(path, rest - path));
        size = readlink(prefix, target, sizeof target - 1);
    } while (size < 0 && errno == EINVAL && *rest);
    char *folder = path_folder(prefix);
    add_watch(watch, folder, FOLDER_EVENTS);
    if (size > 0) {
        target[size] = '\0';
        char *start = path_join(folder, target);
        followed = format_string("%s%s", start, rest);
        free(start);
    }
    free(folder);
    free(prefix);
    return followed;
}

static bool contains(const struct watch_set *set, int descriptor)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->descriptors[i] == descriptor)
            return true;
    return false;
}

bool path_watch_update(struct path_watch *watch, const char *path)
{
    if (watch->fd < 0)
        return false;
    bool written = read_events(watch);
    struct watch_set before = watch->watches;
    watch->watches.count = 0;
    char *route = must(strdup(path));
    for (int links = 0; route && links <= MOST_SYMLINKS; links++) {
        char *next = watch_next_turn(watch, route);
        free(route);
        route = next;
    }
    free(route);
    int file = add_watch(watch, path, FILE_EVENTS);
    watch->being_written = watch->being_written && file == watch->file;
    watch->file = file;
    for (size_t i = 0; i < before.count; i++)
        if (!contains(&watch->watches, before.descriptors[i]))
            inotify_rm_watch(watch->fd, before.descriptors[i]);
    return written;
}
