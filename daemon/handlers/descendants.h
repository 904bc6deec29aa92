#pragma once

#include <sys/types.h>

/* For a subreaper. Kills and reaps its children, then the orphans that they leave, until none is
 * left. Children in `spared_session` are left alone; 0 spares none. */
void descendants_kill(pid_t spared_session);
