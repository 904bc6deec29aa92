#include "daemon/store/sql.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "daemon/base/containers.h"

/* How long to wait for an operator's sqlite3 shell to let go. */
#define BUSY_TIMEOUT_MS 2000

struct prepared {
    const char *text;
    sqlite3_stmt *statement;
    UT_hash_handle hh;
};

void sql_open(struct sql *sql, const char *path, int flags, const char *vfs)
{
    flags |= SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE;
    if (sql_check(sql, sqlite3_open_v2(path, &sql->connection, flags, vfs)))
        sqlite3_busy_timeout(sql->connection, BUSY_TIMEOUT_MS);
}

void sql_close(struct sql *sql)
{
    struct prepared *prepared = sql->prepared;
    HASH_CLEAR(hh, sql->prepared);
    for (struct prepared *next; prepared; prepared = next) {
        next = prepared->hh.next;
        sqlite3_finalize(prepared->statement);
        free(prepared);
    }
    sqlite3_close(sql->connection);
    free(sql->message);
    *sql = (struct sql){0};
}

void sql_fail(struct sql *sql, int code, const char *format, ...)
{
    if (sql->failure)
        return;
    sql->failure = code;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&sql->message, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
}

bool sql_check(struct sql *sql, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return !sql->failure;
    int cause = errno;
    const char *message = sqlite3_errmsg(sql->connection);
    if (cause && ((code & 0xff) == SQLITE_IOERR || (code & 0xff) == SQLITE_CANTOPEN))
        sql_fail(sql, code, "%s (%s)", message, strerror(cause));
    else
        sql_fail(sql, code, "%s", message);
    return false;
}

void sql_recover(struct sql *sql)
{
    if (!sqlite3_get_autocommit(sql->connection))
        sqlite3_exec(sql->connection, "ROLLBACK", NULL, NULL, NULL);
    free(sql->message);
    sql->message = NULL;
    sql->failure = 0;
}

static sqlite3_stmt *prepare(struct sql *sql, const char *text)
{
    struct prepared *prepared;
    HASH_FIND_PTR(sql->prepared, &text, prepared);
    if (prepared)
        return prepared->statement;
    sqlite3_stmt *statement;
    if (!sql_check(sql, sqlite3_prepare_v2(sql->connection, text, -1, &statement, NULL)))
        return NULL;
    prepared = NEW(struct prepared);
    prepared->text = text;
    prepared->statement = statement;
    HASH_ADD_PTR(sql->prepared, text, prepared);
    return statement;
}

void sql_bind(struct sql *sql, sqlite3_stmt *statement, int index, const struct sql_value *value)
{
    int code;
    if (value->type == SQLITE_INTEGER)
        code = sqlite3_bind_int64(statement, index, value->number);
    else if (value->type == SQLITE_BLOB)
        code = sqlite3_bind_blob64(statement, index, value->bytes, value->number, SQLITE_STATIC);
    else if (value->type == SQLITE_TEXT)
        code = sqlite3_bind_text(statement, index, value->bytes, value->number, SQLITE_STATIC);
    else
        code = sqlite3_bind_null(statement, index);
    if (code != SQLITE_OK)
        sql_check(sql, code);
}

sqlite3_stmt *sql_query(struct sql *sql, const char *text, const struct sql_value *values)
{
    sqlite3_stmt *statement = sql->failure ? NULL : prepare(sql, text);
    if (statement && sql->read_only && !sqlite3_stmt_readonly(statement))
        sql_fail(sql, SQLITE_READONLY, "writing has just failed");
    if (sql->failure)
        return NULL;
    for (int i = 0; values && values[i].type; i++)
        sql_bind(sql, statement, i + 1, &values[i]);
    return statement;
}

bool sql_next(struct sql *sql, sqlite3_stmt *statement)
{
    if (!sql->failure) {
        errno = 0;
        int code = sqlite3_step(statement);
        if (code == SQLITE_ROW)
            return true;
        sql_check(sql, code);
    }
    sqlite3_reset(statement);
    return false;
}

int sql_run(struct sql *sql, const char *text, const struct sql_value *values)
{
    sqlite3_stmt *statement = sql_query(sql, text, values);
    while (sql_next(sql, statement))
        continue;
    return sql->failure ? 0 : sqlite3_changes(sql->connection);
}

int64_t sql_number(struct sql *sql, const char *text, const struct sql_value *values)
{
    sqlite3_stmt *statement = sql_query(sql, text, values);
    int64_t number = sql_next(sql, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return number;
}

void sql_script(struct sql *sql, const char *text)
{
    errno = 0;
    if (!sql->failure)
        sql_check(sql, sqlite3_exec(sql->connection, text, NULL, NULL, NULL));
}

struct slice sql_column_bytes(sqlite3_stmt *statement, int column)
{
    const void *bytes = sqlite3_column_blob(statement, column);
    size_t size = sqlite3_column_bytes(statement, column);
    return (struct slice){size ? must((void *)bytes) : "", size};
}

struct blob *sql_column_blob(sqlite3_stmt *statement, int column)
{
    if (sqlite3_column_type(statement, column) == SQLITE_NULL)
        return NULL;
    struct slice bytes = sql_column_bytes(statement, column);
    return blob_new(bytes.data, bytes.size);
}
