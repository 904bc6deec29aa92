#pragma once

#include "daemon/handlers/runner.h"

/* Appends a process's environment as NAME=value strings, each with its NUL and each name once.
 * `attempt` is NULL for a worker. */
void environment_append(struct buffer *out, const struct runner *runner,
                        const struct attempt *attempt);
