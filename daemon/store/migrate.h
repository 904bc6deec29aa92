/* Copies a SQLite database into PostgreSQL, and leaves its tasks as they are. */
#pragma once

#include <stdio.h>

#include "common/buffer.h"

/* The caller holds the file's lock. If ids have to change, writes a line "OLD NEW" for each task to
 * `mapping`. A second run adds only what the first did not get to. */
bool store_migrate(const char *path, const char *url, FILE *mapping, struct buffer *error);
