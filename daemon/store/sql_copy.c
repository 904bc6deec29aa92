#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/sql_format.h"

char *folder_of(const char *path)
{
    char *scratch = must(strdup(path));
    char *folder = must(strdup(dirname(scratch)));
    free(scratch);
    return folder;
}

static void fail_with_errno(struct sql *sql)
{
    sql_fail(sql, SQLITE_IOERR, "%s", strerror(errno));
}

/* One step reads one snapshot, so writes that go on meanwhile cannot make it start over. */
static void copy_pages(struct sql *copy, const char *from)
{
    struct sql source = {0};
    sql_open(&source, from, SQLITE_OPEN_READONLY, NULL);
    if (source.failure)
        sql_fail(copy, source.failure, "%s", source.message);
    sql_script(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = FULL");
    if (!copy->failure) {
        sqlite3_backup *backup =
            sqlite3_backup_init(copy->connection, "main", source.connection, "main");
        int code = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(copy->connection);
        if (code != SQLITE_DONE)
            sql_fail(copy, code, "%s", sqlite3_errstr(code));
        sql_check(copy, sqlite3_backup_finish(backup));
    }
    sql_close(&source);
}

static void sync_folder(struct sql *copy, const char *path)
{
    char *folder = folder_of(path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fsync(fd) < 0)
        fail_with_errno(copy);
    if (fd >= 0)
        close(fd);
    free(folder);
}

static void copy_through(struct sql *copy, const char *from, char *partial, const char *to)
{
    int fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0) {
        fail_with_errno(copy);
        return;
    }
    close(fd);
    sql_open(copy, partial, SQLITE_OPEN_READWRITE, NULL);
    copy_pages(copy, from);
    /* Unlike rename(), link() never replaces a file. */
    if (!copy->failure && link(partial, to) < 0)
        fail_with_errno(copy);
    unlink(partial);
    if (!copy->failure)
        sync_folder(copy, to);
}

char *format_copy(const char *from, const char *to)
{
    struct stat status;
    if (lstat(to, &status) == 0)
        return format_string("%s exists already; choose a new name", to);
    struct sql copy = {0};
    char *partial = format_string("%s.partial-XXXXXX", to);
    copy_through(&copy, from, partial, to);
    char *error = copy.failure ? format_string("cannot write %s: %s", to, copy.message) : NULL;
    sql_close(&copy);
    free(partial);
    return error;
}
