#include "daemon/observe/runnable.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT_SIZE 128
#define MOST_RELATIVES 6

static void read_start(pid_t process, pid_t thread, const char *name, char text[TEXT_SIZE])
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", process, thread, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, TEXT_SIZE - 1);
    text[size < 0 ? 0 : size] = '\0';
    if (fd >= 0)
        close(fd);
}

bool thread_is_runnable(pid_t process, pid_t thread)
{
    char text[TEXT_SIZE];
    read_start(process ?: getpid(), thread, "stat", text);
    const char *name_end = strrchr(text, ')');
    return name_end && strncmp(name_end, ") R", 3) == 0;
}

bool family_is_runnable(pid_t process)
{
    pid_t family[MOST_RELATIVES] = {process};
    for (size_t i = 0, count = 1; i < count; i++) {
        if (thread_is_runnable(family[i], family[i]))
            return true;
        char text[TEXT_SIZE], *next = text;
        read_start(family[i], family[i], "children", text);
        for (long child; count < MOST_RELATIVES && (child = strtol(next, &next, 10)) > 0;)
            family[count++] = (pid_t)child;
    }
    return false;
}
