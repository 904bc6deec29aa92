/* The database as a file: recognising, creating, migrating and copying it. */
#pragma once

#include "daemon/store/sql.h"

/* Entry N takes format N to N + 1. Ends with NULL. */
extern const char *const sql_migrations[];

/* Opens or creates the database, checks it, and brings it to the format of the last migration.
 * If that fails, sql->message says why, and a file that is refused is untouched. */
void format_open(struct sql *sql, const char *path, const char *const *migrations);

/* Writes a synced copy of mode 0600, which appears at `to` whole or not at all. Opens a connection
 * of its own. Returns NULL, or an allocated message. */
char *format_copy(const char *from, const char *to);

/* Allocated. */
char *folder_of(const char *path);
