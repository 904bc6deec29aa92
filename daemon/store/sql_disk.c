/* Disk space: keeping room for outcomes, checkpointing the log, and giving free pages back. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "daemon/store/sql_backend.h"
#include "daemon/store/sql_format.h"

/* Not for new tasks: holds a full log, that log's pages in the database, and outcomes. */
#define RESERVE_BYTES ((int64_t)(32 * MIB))
/* About 8 MiB. The log is then written over from its start, which syncs faster than growing it. */
#define CHECKPOINT_PAGES 2000
/* Free pages that are left for reuse, so that a steady load does not shrink and grow the file. */
#define SPARE_PAGES 1024

static int note_commit(void *context, UNUSED sqlite3 *connection, UNUSED const char *name,
                       int pages)
{
    struct backend *db = context;
    db->log_pages = pages;
    db->written = true;
    return SQLITE_OK;
}

void disk_watch(struct backend *db)
{
    char *folder = folder_of(db->path);
    db->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (db->folder < 0)
        sql_fail(&db->sql, SQLITE_CANTOPEN, "%s: %s", folder, strerror(errno));
    free(folder);
    sqlite3_wal_hook(db->sql.connection, note_commit, db);
}

static int64_t free_on_disk(const struct backend *db)
{
    struct statvfs disk;
    /* Some file systems have no size. */
    if (fstatvfs(db->folder, &disk) < 0 || disk.f_blocks == 0)
        return INT64_MAX;
    return (int64_t)(disk.f_bavail * disk.f_frsize);
}

static int64_t free_under_size_limit(const struct backend *db)
{
    struct rlimit limit;
    struct stat file;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur > INT64_MAX ||
        stat(db->path, &file) < 0)
        return INT64_MAX;
    return MAX((int64_t)limit.rlim_cur - file.st_size, 0);
}

static void report_shortage(struct backend *db)
{
    int64_t on_disk = free_on_disk(db), under_limit = free_under_size_limit(db);
    set_trouble(db, format_string("the disk that holds %s is full: %.1f MiB are left%s, and %d MiB "
                                  "are kept for the outcomes of accepted tasks",
                                  db->path, (double)MIN(on_disk, under_limit) / MIB,
                                  under_limit < on_disk ? " under the file size limit" : "",
                                  (int)(RESERVE_BYTES / MIB)));
}

bool disk_take_room(struct backend *db, uint64_t bytes)
{
    if (db->full)
        return false;
    bool first = db->room == ROOM_UNKNOWN;
    if (first) {
        int64_t on_disk = free_on_disk(db), under_limit = free_under_size_limit(db);
        db->room = MIN(on_disk, under_limit) - RESERVE_BYTES;
    }
    int64_t needed = 2 * (int64_t)bytes; /* in the log, and then in the database */
    bool was_short = db->short_of_room;
    db->short_of_room = needed > db->room;
    if (!db->short_of_room)
        db->room -= needed;
    else if (first || !was_short)
        report_shortage(db);
    return !db->short_of_room;
}

enum store_status disk_report_failure(struct backend *db)
{
    bool full = db->sql.failure == SQLITE_FULL;
    set_trouble(db, full ? format_string("the disk that holds %s is full", db->path)
                         : format_string("the database %s failed: %s", db->path, db->sql.message));
    sql_recover(&db->sql);
    return full ? STORE_DISK_FULL : STORE_ERROR;
}

/* A reader, such as a backup, makes it stop short; the next commit then tries again. */
void disk_checkpoint(struct backend *db)
{
    errno = 0;
    int code =
        sqlite3_wal_checkpoint_v2(db->sql.connection, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    db->log_pages = 0;
    db->log_stuck = code != SQLITE_BUSY && !sql_check(&db->sql, code);
    if (db->log_stuck)
        disk_report_failure(db);
}

static bool should_shrink(struct backend *db)
{
    int64_t free_pages = sql_number(&db->sql, "PRAGMA freelist_count", NULL);
    if (free_pages <= (db->short_of_room ? 0 : SPARE_PAGES))
        return false;
    return db->shrinking || db->short_of_room ||
           free_pages > sql_number(&db->sql, "PRAGMA page_count", NULL) / 4 + SPARE_PAGES;
}

/* Moves a few pages from the end of the file into its gaps. The file is cut at a checkpoint. */
static void shrink_a_little(struct backend *db)
{
    bool was_shrinking = db->shrinking;
    db->shrinking = should_shrink(db);
    db->written = false;
    if (db->shrinking)
        sql_run(&db->sql, "PRAGMA incremental_vacuum(64)", NULL);
    db->shrinking = db->written;
    if (db->sql.failure)
        disk_report_failure(db);
    else if (db->log_pages >= CHECKPOINT_PAGES || (was_shrinking && !db->shrinking))
        disk_checkpoint(db);
}

void backend_keep_up(void *self)
{
    struct backend *db = self;
    if (db->log_pages >= CHECKPOINT_PAGES || (db->log_stuck && db->log_pages)) {
        disk_checkpoint(db);
        shrink_a_little(db);
    }
}

bool backend_tidy(void *self)
{
    struct backend *db = self;
    if (db->written)
        shrink_a_little(db);
    return db->shrinking;
}
