/* Preloaded, this stops the supervisor after it has started a handler and before it says so. */
#include <dlfcn.h>
#include <signal.h>
#include <spawn.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const argv[], char *const env[])
{
    __typeof__(posix_spawnp) *real = dlsym(RTLD_NEXT, "posix_spawnp");
    int error = real(pid, file, actions, attributes, argv, env);
    raise(SIGSTOP);
    return error;
}
