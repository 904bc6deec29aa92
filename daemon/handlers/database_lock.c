#include "daemon/handlers/database_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "daemon/base/lock_file.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"

#define MOST_SYMLINKS 40
/* A daemon that was killed a moment ago may still be on its way out. */
#define EXIT_GRACE (300 * MILLISECOND)

/* The first has a process's lock, which fork() does not pass on. The second has an open file's. */
enum locked_byte {
    BYTE_OF_DAEMON,
    BYTE_OF_HANDLERS,
};

char *database_sibling(const char *database, const char *suffix)
{
    char *path = must(strdup(database)), target[PATH_MAX];
    /* Not realpath(), which fails while the file does not exist yet. */
    for (int i = 0; i < MOST_SYMLINKS; i++) {
        ssize_t size = readlink(path, target, sizeof target);
        if (size <= 0)
            break;
        const char *slash = strrchr(path, '/');
        int folder_size = target[0] != '/' && slash ? (int)(slash + 1 - path) : 0;
        char *next = format_string("%.*s%.*s", folder_size, path, (int)size, target);
        free(path);
        path = next;
    }
    char *sibling = format_string("%s%s", path, suffix);
    free(path);
    return sibling;
}

static struct flock lock_on(enum locked_byte byte)
{
    return (struct flock){.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
}

static bool refuse(const char *database, pid_t holder, struct buffer *error)
{
    buffer_printf(error, "the database %s is in use by another executord", database);
    if (holder > 0)
        buffer_printf(error, " (pid %d)", holder);
    buffer_append_string(error, "; stop it");
    errno = EBUSY;
    return false;
}

static bool exclude_other_daemons(int fd, const char *database, struct buffer *error)
{
    struct flock lock = lock_on(BYTE_OF_DAEMON);
    int64_t give_up_ns = clock_now_ns() + EXIT_GRACE;
    while (fcntl(fd, F_SETLK, &lock) < 0) {
        if (errno != EAGAIN && errno != EACCES) {
            buffer_printf(error, "cannot lock the database %s: %m", database);
            return false;
        }
        if (clock_now_ns() >= give_up_ns)
            return refuse(database, fcntl(fd, F_GETLK, &lock) == 0 ? lock.l_pid : 0, error);
        usleep(10000);
    }
    return true;
}

/* Each hard link has a lock file of its own, so only SQLite's locks show a daemon on another. */
static bool exclude_other_links(const char *database, struct buffer *error)
{
    struct stat file;
    if (stat(database, &file) < 0 || !S_ISREG(file.st_mode) || file.st_nlink < 2)
        return true;
    int fd = open(database, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    struct flock any = {.l_type = F_WRLCK};
    bool in_use = fcntl(fd, F_GETLK, &any) == 0 && any.l_type != F_UNLCK;
    close(fd);
    return !in_use || refuse(database, any.l_pid, error);
}

static bool await_old_handlers(int fd, const char *database, struct buffer *error)
{
    struct flock lock = lock_on(BYTE_OF_HANDLERS);
    if (fcntl(fd, F_OFD_SETLK, &lock) == 0)
        return true;
    log_info("waiting for the previous daemon's handlers to be killed");
    if (TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &lock)) == 0)
        return true;
    buffer_printf(error, "cannot lock the database %s: %m", database);
    return false;
}

int database_lock(const char *database, struct buffer *error)
{
    char *path = database_sibling(database, "-lock");
    int fd = open_lock_file(path, error);
    free(path);
    if (fd < 0)
        return -1;
    if (exclude_other_daemons(fd, database, error) && exclude_other_links(database, error) &&
        await_old_handlers(fd, database, error))
        return fd;
    close(fd);
    return -1;
}
