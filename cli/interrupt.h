/* For commands that have something to put right before they end. */
#pragma once

#include <stdbool.h>

/* From now on the first SIGINT, SIGTERM or SIGHUP only sets a flag and cuts a sleep short. The
 * same signal a second time ends the process. */
void interrupt_catch(void);
bool interrupted(void);
