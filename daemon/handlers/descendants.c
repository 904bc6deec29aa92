#include "daemon/handlers/descendants.h"

#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/macros.h"

#define SHORTEST_PAUSE_US 500
#define LONGEST_PAUSE_US 100000

static bool is_child(idtype_t type, pid_t pid)
{
    siginfo_t ignored;
    return waitid(type, pid, &ignored, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static void kill_child(pid_t pid)
{
    /* Signalling the group also catches a process that keeps forking and exiting. */
    pid_t group = getpgid(pid);
    if (group > 1 && group != getpgrp())
        kill(-group, SIGKILL);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, WNOHANG | __WALL);
}

/* Returns whether there may be more. A child stays listed until it is reaped here, and by then its
 * own children have become ours, so a pass that finds none proves that no descendant is left. */
static bool kill_children(pid_t spared_session)
{
    if (!is_child(P_ALL, 0))
        return false;
    DIR *processes = opendir("/proc");
    if (!processes)
        return true;
    bool found = false;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_child(P_PID, pid) && getsid(pid) != spared_session) {
            kill_child(pid);
            found = true;
        }
    }
    closedir(processes);
    return found;
}

void descendants_kill(pid_t spared_session)
{
    useconds_t pause = SHORTEST_PAUSE_US;
    while (kill_children(spared_session)) {
        usleep(pause);
        pause = MIN(pause + pause / 4, LONGEST_PAUSE_US);
    }
}
