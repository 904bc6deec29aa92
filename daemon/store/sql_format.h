/* The database as a file: recognising, creating, migrating and copying it. */
#pragma once

#include "daemon/store/sql.h"

/* Entry N takes format N to N + 1. Ends with NULL. */
extern const char *const sql_migrations[];

/* Opens or creates the database, checks it, and brings it to the format of the last migration.
 * A file that is refused is left untouched. */
void format_open(struct sql *sql, const char *path, const char *const *migrations);
/* Rewords sql->message, if the file is at fault, to say what an operator can do about it. Returns
 * what to add for a daemon that wanted to start on it, or NULL. */
const char *format_explain_failure(struct sql *sql);

/* Writes a synced copy of mode 0600, which appears at `to` whole or not at all. Opens a connection
 * of its own. Returns NULL, or an allocated message. */
char *format_copy(const char *from, const char *to);

/* Allocated. */
char *folder_of(const char *path);
