/* Asks /proc who is on a CPU or waiting for one. What cannot be read counts as neither. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* With 0 for `process`, a thread of the daemon. */
bool thread_is_runnable(pid_t process, pid_t thread);
/* Its main thread, or that of one of its first few descendants. */
bool family_is_runnable(pid_t process);
