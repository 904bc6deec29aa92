/* Keeps a database to one daemon, and a new daemon away until a dead one's handlers are gone. */
#pragma once

#include "common/buffer.h"

/* The path of a file beside the database itself, wherever symlinks lead. The caller frees it. */
char *database_sibling(const char *database, const char *suffix);

/* Call before SQLite opens the database. Returns a descriptor, or -1 with the reason in `error`.
 * While this process has it open, other daemons are refused, with errno EBUSY; while only a child
 * has, they wait. */
int database_lock(const char *database, struct buffer *error);
