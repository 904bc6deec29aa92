#include "daemon/handlers/spawn.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#include "daemon/base/memory.h"

/* Lists the folder, the arguments, NULL, the environment and NULL. */
static char **split_strings(char *strings, const struct spawn_request *request)
{
    const char *end = strings + request->strings_size;
    size_t count = 0;
    for (const char *at = strings; at < end; at += strlen(at) + 1)
        count++;
    char **list = NEW_ARRAY(char *, count + 2);
    for (size_t i = 0; strings < end; i++, strings += strlen(strings) + 1)
        list[i + (i > request->argument_count)] = strings;
    return list;
}

static void start_afresh(posix_spawnattr_t *attributes)
{
    sigset_t signals;
    posix_spawnattr_init(attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                             POSIX_SPAWN_SETPGROUP);
}

/* posix_spawnp() takes PATH and the limits from its caller, so the guard adopts them meanwhile. */
static pid_t spawn_with(const posix_spawn_file_actions_t *actions, char **argv, char **env,
                        const struct rlimit *file_limit)
{
    posix_spawnattr_t attributes;
    start_afresh(&attributes);
    struct rlimit own_limit;
    char **own_env = environ;
    prlimit(0, RLIMIT_NOFILE, file_limit, &own_limit);
    environ = env;
    pid_t pid;
    int error = argv[0] ? posix_spawnp(&pid, argv[0], actions, &attributes, argv, env) : EINVAL;
    environ = own_env;
    setrlimit(RLIMIT_NOFILE, &own_limit);
    posix_spawnattr_destroy(&attributes);
    return error ? -error : pid;
}

static pid_t spawn_listed(char **list, size_t argument_count, const int *child_fds, size_t count,
                          const struct rlimit *file_limit)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_addchdir_np(&actions, list[0]);
    for (size_t i = 0; i < count && !error; i++)
        error = posix_spawn_file_actions_adddup2(&actions, child_fds[i], (int)i);
    pid_t pid =
        error ? -error : spawn_with(&actions, list + 1, list + argument_count + 2, file_limit);
    posix_spawn_file_actions_destroy(&actions);
    return pid;
}

pid_t spawn_process(const struct spawn_request *request, const int *fds, size_t fd_count,
                    const struct rlimit *file_limit)
{
    char *strings = must(malloc(request->strings_size));
    pid_t pid = -EIO;
    ssize_t size = pread(fds[SPAWN_STRINGS], strings, request->strings_size, 0);
    if (size == (ssize_t)request->strings_size) {
        char **list = split_strings(strings, request);
        pid = spawn_listed(list, request->argument_count, fds + SPAWN_CHILD, fd_count - SPAWN_CHILD,
                           file_limit);
        free(list);
    }
    free(strings);
    return pid;
}
