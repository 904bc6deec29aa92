#include "daemon/base/lock_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/memory.h"

static bool make_folders(char *path, struct buffer *error)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool exists = access(path, F_OK) == 0 || mkdir(path, 0755) == 0 || errno == EEXIST;
        if (!exists)
            buffer_printf(error, "cannot create the folder %s: %m", path);
        *slash = '/';
        if (!exists)
            return false;
    }
    return true;
}

int open_lock_file(const char *path, struct buffer *error)
{
    char *copy = must(strdup(path));
    bool has_folder = make_folders(copy, error);
    free(copy);
    int fd = has_folder ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600) : -1;
    if (has_folder && fd < 0)
        buffer_printf(error, "cannot open the lock file %s: %m", path);
    return fd;
}
