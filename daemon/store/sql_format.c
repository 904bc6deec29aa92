#include "daemon/store/sql_format.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/store/sql_gather.h"

#define APPLICATION_ID 0x45584344 /* "EXCD" */
/* A larger file would take too long to read through at every start. */
#define FULL_CHECK_BYTES (32 * MIB)

#define NOT_OURS "it is not an executord database"
#define DAMAGED "it is damaged (%s); restore a backup"

static off_t size_of(const char *path, const char *suffix)
{
    char *name = format_string("%s%s", path, suffix);
    struct stat status;
    off_t size = stat(name, &status) == 0 ? status.st_size : 0;
    free(name);
    return size;
}

/* Makes a missing file, so that it and the files SQLite puts beside it get our mode. Refuses what
 * SQLite would take for an empty database and overwrite. */
static void prepare_file(struct sql *sql, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0) {
        int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0)
            sql_fail(sql, SQLITE_CANTOPEN, "%s", strerror(errno));
        else
            close(fd);
    } else if (!S_ISREG(status.st_mode) || status.st_size == 1) {
        sql_fail(sql, SQLITE_NOTADB, NOT_OURS);
    } else if (status.st_size == 0 && size_of(path, "-wal") > 0) {
        sql_fail(sql, SQLITE_CORRUPT, "the file is empty, but its write-ahead log is not");
    } else if (faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) < 0) {
        sql_fail(sql, SQLITE_CANTOPEN, "%s", strerror(errno));
    }
}

/* 0 for a database that has nothing in it yet. */
static int read_format(struct sql *sql, int newest)
{
    int64_t application = sql_number(sql, "PRAGMA application_id", NULL);
    int64_t format = sql_number(sql, "PRAGMA user_version", NULL);
    int64_t objects = sql_number(sql, "SELECT count(*) FROM sqlite_schema", NULL);
    if (!application && !format && !objects)
        return 0;
    if (application != APPLICATION_ID || format < 1)
        sql_fail(sql, SQLITE_NOTADB, NOT_OURS);
    else if (format > newest)
        sql_fail(sql, SQLITE_ERROR,
                 "it was written by a newer executord (format %d; this one reads up to %d); "
                 "upgrade, or restore the copy that was taken before the migration",
                 (int)format, newest);
    return (int)format;
}

static void check_pages(struct sql *sql)
{
    sqlite3_stmt *check = sql_query(sql, "PRAGMA quick_check(1)", NULL);
    if (!sql_next(sql, check))
        return;
    const char *verdict = must((void *)sqlite3_column_text(check, 0));
    const char *last_line = strrchr(verdict, '\n');
    if (strcmp(verdict, "ok") != 0)
        sql_fail(sql, SQLITE_CORRUPT, "%s", last_line ? last_line + 1 : verdict);
    sqlite3_reset(check);
}

/* Reads both ends of every table, which is where work happens. */
static void check_ends(struct sql *sql)
{
    sqlite3_stmt *probes = sql_query(
        sql,
        "SELECT printf(iif(wr, 'SELECT 1 FROM \"%w\" LIMIT 1', 'SELECT min(rowid) FROM \"%w\";"
        " SELECT max(rowid) FROM \"%w\"'), name, name) FROM pragma_table_list"
        " WHERE schema = 'main' AND type = 'table'",
        NULL);
    while (sql_next(sql, probes))
        sql_script(sql, (const char *)sqlite3_column_text(probes, 0));
}

const char *format_explain_failure(struct sql *sql)
{
    int code = sql->failure & 0xff;
    if (code != SQLITE_NOTADB && code != SQLITE_CORRUPT)
        return NULL;
    char *detail = sql->message;
    sql->message = code == SQLITE_NOTADB ? format_string(NOT_OURS) : format_string(DAMAGED, detail);
    free(detail);
    return code == SQLITE_NOTADB ? "; set `database` to another path"
                                 : ", or move it away to start empty";
}

/* A pragma that SQLite does not know or cannot apply is silent, so each is read back. */
static void set_pragma(struct sql *sql, const char *name, const char *value)
{
    char *text = format_string("PRAGMA %s = %s", name, value);
    sql_script(sql, text);
    *strchr(text, '=') = '\0';
    sqlite3_stmt *read = NULL;
    if (!sql->failure)
        sql_check(sql, sqlite3_prepare_v2(sql->connection, text, -1, &read, NULL));
    if (!sql_next(sql, read) || sqlite3_stricmp((const char *)sqlite3_column_text(read, 0), value))
        sql_fail(sql, SQLITE_ERROR, "SQLite did not accept %s = %s", name, value);
    sqlite3_finalize(read);
    free(text);
}

static void configure(struct sql *sql, bool is_new)
{
    set_pragma(sql, "synchronous", "2"); /* FULL */
    if (is_new)
        set_pragma(sql, "auto_vacuum", "2"); /* INCREMENTAL */
    set_pragma(sql, "journal_mode", "wal");
    set_pragma(sql, "wal_autocheckpoint", "0");
    set_pragma(sql, "journal_size_limit", "12582912"); /* room for a batch past the usual 8 MiB */
    set_pragma(sql, "secure_delete", "0");
    set_pragma(sql, "temp_store", "2");     /* MEMORY */
    set_pragma(sql, "cache_size", "-4096"); /* KiB */
}

static void keep_copy(struct sql *sql, const char *path, int format)
{
    char *copy = format_string("%s.format-%d", path, format);
    for (int n = 2; access(copy, F_OK) == 0; n++) {
        free(copy);
        copy = format_string("%s.format-%d.%d", path, format, n);
    }
    char *error = format_copy(path, copy);
    if (error)
        sql_fail(sql, SQLITE_ERROR, "it needs a migration, which takes a copy first: %s", error);
    else
        log_info("migrating %s from format %d; a copy is in %s", path, format, copy);
    free(error);
    free(copy);
}

static void migrate(struct sql *sql, const char *const *migrations, int format)
{
    sql_script(sql, "BEGIN IMMEDIATE");
    for (; migrations[format]; format++)
        sql_script(sql, migrations[format]);
    char *end = format_string("PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                              APPLICATION_ID, format);
    sql_script(sql, end);
    free(end);
}

void format_open(struct sql *sql, const char *path, const char *const *migrations)
{
    int newest = 0;
    while (migrations[newest])
        newest++;
    prepare_file(sql, path);
    if (!sql->failure)
        sql_open(sql, path, SQLITE_OPEN_READWRITE, gathering_vfs());
    if (sql->failure)
        return;

    /* Closing would fold the log into a file that may yet be refused. */
    const char *resolved = sqlite3_db_filename(sql->connection, "main");
    sqlite3_db_config(sql->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
                      size_of(resolved, "-wal") > 0, NULL);
    int format = read_format(sql, newest);
    if (size_of(path, "") <= (off_t)FULL_CHECK_BYTES)
        check_pages(sql);
    else
        check_ends(sql);
    configure(sql, format == 0);
    if (!sql->failure && format > 0 && format < newest)
        keep_copy(sql, path, format);
    if (!sql->failure && format < newest)
        migrate(sql, migrations, format);
    if (!sql->failure && format == 0)
        log_info("created a new, empty database at %s", path);
}
