#include "daemon/handlers/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static bool open_pipe(int *read_end, int *write_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *read_end = ends[0];
    *write_end = ends[1];
    return true;
}

bool pipe_to_child(int *own_end, int *child_end)
{
    return open_pipe(child_end, own_end) && fcntl(*own_end, F_SETFL, O_NONBLOCK) == 0;
}

bool pipe_from_child(int *own_end, int *child_end)
{
    return open_pipe(own_end, child_end) && fcntl(*own_end, F_SETFL, O_NONBLOCK) == 0;
}

int memory_file_new(const char *name, struct slice content)
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    for (size_t done = 0; fd >= 0 && done < content.size;) {
        ssize_t size = pwrite(fd, content.data + done, content.size - done, (off_t)done);
        if (size < 0)
            fd_close(&fd);
        else
            done += size;
    }
    return fd;
}

size_t pipe_unread(int fd)
{
    int size;
    return fd >= 0 && ioctl(fd, FIONREAD, &size) == 0 ? size : 0;
}
