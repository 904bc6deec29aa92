/* Runs a program over and over with bare posix_spawn(), and drops its output. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/base/measure.h"

static posix_spawn_file_actions_t files;
static char **command;

static void run_once(void)
{
    pid_t child;
    int status;
    if ((errno = posix_spawn(&child, command[0], &files, NULL, command, environ)))
        err(1, "%s", command[0]);
    if (waitpid(child, &status, 0) < 0 || status)
        errx(1, "%s failed", command[0]);
}

int main(int count, char **words)
{
    if (count < 5)
        errx(2, "usage: spawn SECONDS THREADS INPUT-FILE PROGRAM [ARGUMENT]...");
    command = words + 4;
    if ((errno = posix_spawn_file_actions_init(&files)) ||
        (errno = posix_spawn_file_actions_addopen(&files, 0, words[3], O_RDONLY, 0)) ||
        (errno = posix_spawn_file_actions_addopen(&files, 1, "/dev/null", O_WRONLY, 0)))
        err(1, "posix_spawn_file_actions");
    measure_steps(parse_count(words[2]), parse_seconds_ns(words[1]), run_once);
    return 0;
}
