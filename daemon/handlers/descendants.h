#pragma once

#include <sys/types.h>

/* Not 0, which getsid() gives for a session that began outside this PID namespace. */
#define NO_SESSION (-1)

/* For a subreaper. Kills and reaps its children, then the orphans that they leave, until none is
 * left. Children in `spared_session` are left alone. */
void descendants_kill(pid_t spared_session);
