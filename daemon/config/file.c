#include "daemon/config/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/memory.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int read_all(int fd, struct buffer *content)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -ENODEV;
    while (content->size <= LARGEST_FILE && (size_t)status.st_size <= LARGEST_FILE) {
        char *end = must(buffer_reserve(content, 4 * KIB));
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, end, buffer_room(content)));
        if (size <= 0)
            return size < 0 ? -errno : 0;
        content->size += size;
    }
    return -EFBIG;
}

int file_read(const char *path, struct buffer *content)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    int error = read_all(fd, content);
    close(fd);
    return error;
}

const char *file_error_text(int error)
{
    switch (-error) {
    case EFBIG:
        return "it is larger than 4 MiB; shorten it";
    case ENODEV:
        return "it is a pipe or a device; name a regular file";
    case EISDIR:
        return "it is a folder; name a file";
    case ENOENT:
        return "there is no such file; create it or correct the path";
    case EACCES:
        return "permission denied; let the daemon's user read it";
    default:
        return strerrordesc_np(-error) ?: "unknown error";
    }
}

const char *file_text(struct buffer *content)
{
    const char *text = buffer_string(content);
    if (strlen(text) != content->size)
        return NULL;
    size_t mark = strlen(BYTE_ORDER_MARK);
    return strncmp(text, BYTE_ORDER_MARK, mark) == 0 ? text + mark : text;
}

char *path_join(const char *folder, const char *path)
{
    if (*path == '/')
        return must(strdup(path));
    while (path[0] == '.' && (path[1] == '/' || !path[1]))
        path += 1 + strspn(path + 1, "/");
    return format_string("%s%s%s", folder, *path && strcmp(folder, "/") != 0 ? "/" : "", path);
}

char *path_absolute(const char *path)
{
    if (*path == '/')
        return must(strdup(path));
    char *folder = getcwd(NULL, 0);
    char *absolute = folder ? path_join(folder, path) : NULL;
    free(folder);
    return absolute;
}

char *path_folder(const char *absolute)
{
    return must(strndup(absolute, MAX(strrchr(absolute, '/') - absolute, 1)));
}
