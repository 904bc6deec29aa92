/* The daemon's life: starting its parts, turning the loop, and stopping them in order. */
#pragma once

#include "daemon/config/config.h"

/* Takes over `config`, which was loaded from `path`. Returns the exit status. */
int daemon_run(const char *path, struct config *config);
