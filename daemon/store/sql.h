/* One SQLite connection with its prepared statements. The first error sticks: until sql_recover(),
 * statements do nothing and return no rows, so a run of them needs one check at its end. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "daemon/base/memory.h"

struct sql {
    sqlite3 *connection;
    struct prepared *prepared;
    int failure;    /* SQLite's extended code, or 0 */
    char *message;  /* of the failure */
    bool read_only; /* a statement that writes fails with SQLITE_READONLY */
};

struct sql_value {
    int type; /* SQLITE_INTEGER and so on; 0 ends a list */
    int64_t number;
    const void *bytes; /* `number` of them */
};

static inline struct sql_value sql_int(int64_t number)
{
    return (struct sql_value){SQLITE_INTEGER, number, NULL};
}

/* NULL for 0. */
static inline struct sql_value sql_optional(int64_t number)
{
    return (struct sql_value){number ? SQLITE_INTEGER : SQLITE_NULL, number, NULL};
}

static inline struct sql_value sql_bytes(const void *bytes, size_t size)
{
    return (struct sql_value){SQLITE_BLOB, (int64_t)size, bytes};
}

static inline struct sql_value sql_blob(const struct blob *blob)
{
    return blob ? sql_bytes(blob->data, blob->size) : sql_optional(0);
}

static inline struct sql_value sql_text(const char *text)
{
    return (struct sql_value){SQLITE_TEXT, (int64_t)strlen(text), text};
}

#define VALUES(...) ((const struct sql_value[]){__VA_ARGS__, {0}})

/* `vfs` may be NULL. */
void sql_open(struct sql *sql, const char *path, int flags, const char *vfs);
void sql_close(struct sql *sql);
void sql_fail(struct sql *sql, int code, const char *format, ...) PRINTF_LIKE(3);
/* Takes the result of a call on the connection, and returns whether all is still well. */
bool sql_check(struct sql *sql, int code);
/* Rolls back, and forgets the failure. */
void sql_recover(struct sql *sql);

/* Statements are prepared once and found again by the address of `text`, which must therefore
 * stay the same while the connection is open. `values` may be NULL; bytes are not copied. */
sqlite3_stmt *sql_query(struct sql *sql, const char *text, const struct sql_value *values);
void sql_bind(struct sql *sql, sqlite3_stmt *statement, int index, const struct sql_value *value);
/* Steps to the next row. Whoever stops before the last one calls sqlite3_reset(). */
bool sql_next(struct sql *sql, sqlite3_stmt *statement);
/* Returns how many rows the statement changed. */
int sql_run(struct sql *sql, const char *text, const struct sql_value *values);
/* The first column of the first row; 0 if there is none. */
int64_t sql_number(struct sql *sql, const char *text, const struct sql_value *values);
/* Runs statements without keeping them. */
void sql_script(struct sql *sql, const char *text);
/* Lasts until the statement moves on. */
struct slice sql_column_bytes(sqlite3_stmt *statement, int column);
/* A copy, or NULL for NULL. */
struct blob *sql_column_blob(sqlite3_stmt *statement, int column);
