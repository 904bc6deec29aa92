/* Opening the SQLite backend, and turning batches into transactions. */
#include "daemon/store/sql_backend.h"

#include <unistd.h>

#include "daemon/store/sql_format.h"

static enum store_status perform_put_note(struct backend *db, struct store_op *op)
{
    if (op->note.value)
        sql_run(&db->sql, "REPLACE INTO notes VALUES (?, ?)",
                VALUES(sql_text(op->note.name), sql_blob(op->note.value)));
    else
        sql_run(&db->sql, "DELETE FROM notes WHERE name = ?", VALUES(sql_text(op->note.name)));
    return STORE_OK;
}

static operation *const operations[] = {
    [STORE_APPEND] = perform_append,     [STORE_SETTLE] = perform_settle,
    [STORE_REMOVE] = perform_remove,     [STORE_MARK_CANCELLING] = perform_mark_cancelling,
    [STORE_REQUEUE] = perform_requeue,   [STORE_FETCH] = perform_fetch,
    [STORE_SWEEP] = perform_sweep,       [STORE_LOOKUP] = perform_lookup,
    [STORE_LIST] = perform_list,         [STORE_OLDEST] = perform_oldest,
    [STORE_FIND_KEY] = perform_find_key, [STORE_FIND_UNIQUE] = perform_find_unique,
    [STORE_PUT_NOTE] = perform_put_note,
};

/* The operations from `first` up to `end`, done all or not at all. */
struct transaction {
    struct store_op *first, *end;
    bool is_whole_batch, save_meta;
    struct store_op *reached; /* the first that the current try has not performed */
    struct buffer originals;  /* struct store_op: those whose outputs overwrite their inputs */
};

static bool overwrites_inputs(const struct store_op *op)
{
    return op->kind == STORE_FETCH || op->kind == STORE_LIST;
}

static void perform(struct backend *db, struct transaction *transaction, struct store_op *op)
{
    op->rows = NULL;
    if (overwrites_inputs(op))
        push(&transaction->originals, op, sizeof *op);
    db->loaded = 0;
    op->status = operations[op->kind](db, op);
    /* Operations prepend their rows. */
    struct store_row *reversed = op->rows, *row, *next;
    op->rows = NULL;
    LL_FOREACH_SAFE(reversed, row, next) {
        LL_PREPEND(op->rows, row);
    }
}

static void undo_outputs(struct transaction *transaction)
{
    for (struct store_op *op = transaction->first; op != transaction->reached; op = op->next) {
        store_rows_free(op->rows);
        op->rows = NULL;
        op->existing_id = 0;
        if (overwrites_inputs(op) && transaction->originals.size) {
            memcpy(op, transaction->originals.data, sizeof *op);
            buffer_consume(&transaction->originals, sizeof *op);
        } else if (op->kind == STORE_APPEND) {
            op->append.behind_key = false;
        } else if (op->kind == STORE_SWEEP) {
            store_rows_free(op->sweep.overdue);
            op->sweep.overdue = NULL;
            op->sweep.next_ms = op->sweep.now_ms;
        }
    }
}

static void save_meta(struct backend *db)
{
    /* Unlike an UPDATE, this writes even if nothing has changed, as a probe of the disk must. */
    sql_run(&db->sql, "DELETE FROM meta", NULL);
    sql_run(&db->sql, "INSERT INTO meta VALUES (?, ?)",
            VALUES(sql_int(db->batch->meta.reserved_ids), sql_int(db->batch->meta.wall_offset_ms)));
    db->tally.must_save = true;
}

/* A transaction that changes no page does not sync. */
static bool try_once(struct backend *db, struct transaction *transaction)
{
    db->room = ROOM_UNKNOWN;
    sql_run(&db->sql, "BEGIN", NULL);
    struct store_op *op = transaction->first;
    for (; op && op != transaction->end && !db->sql.failure; op = op->next) {
        perform(db, transaction, op);
        if (!op->next && transaction->is_whole_batch)
            db->batch->take_latecomers(db->batch, op);
    }
    transaction->reached = op;
    rows_flush(db);
    if (transaction->save_meta)
        save_meta(db);
    counts_save(db);
    sql_run(&db->sql, "COMMIT", NULL);

    if (db->sql.failure) {
        rows_discard(db);
        counts_roll_back(db);
        undo_outputs(transaction);
    } else {
        counts_commit(db);
        db->batch->meta_saved |= transaction->save_meta;
    }
    buffer_free(&transaction->originals);
    return !db->sql.failure;
}

/* Tries again for as long as a failure shows a way around it. */
static bool commit(struct backend *db, struct transaction transaction)
{
    for (;;) {
        size_t damaged = db->damaged.size;
        if (try_once(db, &transaction))
            return true;
        if (db->sql.failure == SQLITE_FULL && !db->full) {
            /* Without the appends, and with the log's space to use again, the rest may fit. */
            db->full = true;
            disk_report_failure(db);
            disk_checkpoint(db);
        } else if (db->sql.failure == SQLITE_MISMATCH && !db->distrust) {
            db->distrust = true;
        } else if (db->damaged.size == damaged) {
            return false;
        }
        sql_recover(&db->sql);
    }
}

/* After a failed batch. If the disk is at fault, this answers what needs no write. If one operation
 * is, such as by meeting a damaged page, the others still go through. */
static void commit_separately(struct backend *db)
{
    int code = db->sql.failure & 0xff;
    enum store_status status = disk_report_failure(db);
    db->sql.read_only = code != SQLITE_CORRUPT && code != SQLITE_TOOBIG &&
                        code != SQLITE_CONSTRAINT && code != SQLITE_MISMATCH;
    for (struct store_op *op = db->batch->ops; op; op = op->next) {
        if (commit(db, (struct transaction){.first = op, .end = op->next}))
            continue;
        op->status = db->sql.read_only ? status : disk_report_failure(db);
        sql_recover(&db->sql);
    }
    db->sql.read_only = false;
}

void set_trouble(struct backend *db, char *trouble)
{
    free(db->trouble);
    db->trouble = trouble;
}

/* Only a batch that wrote, and turned nothing away, shows that the trouble is over. */
static void review_trouble(struct backend *db, bool wrote)
{
    if (!db->trouble || !wrote || db->full || db->log_stuck)
        return;
    for (struct store_op *op = db->batch->ops; op; op = op->next)
        if (op->status == STORE_DISK_FULL)
            return;
    db->room = ROOM_UNKNOWN;
    if (disk_take_room(db, 0))
        set_trouble(db, NULL);
}

static void backend_perform(void *self, struct batch *batch)
{
    struct backend *db = self;
    db->batch = batch;
    db->full = db->distrust = false;
    int64_t changes = sqlite3_total_changes64(db->sql.connection);
    if (commit(db, (struct transaction){
                       .first = batch->ops, .is_whole_batch = true, .save_meta = batch->save_meta}))
        review_trouble(db, sqlite3_total_changes64(db->sql.connection) != changes);
    else
        commit_separately(db);
    batch->trouble = db->trouble ? must(strdup(db->trouble)) : NULL;
    db->batch = NULL;
}

static void load_contents(struct backend *db, struct backend_contents *contents)
{
    counts_load(db, &contents->queues);
    sqlite3_stmt *meta = sql_query(&db->sql, "SELECT reserved_ids, wall_offset FROM meta", NULL);
    if (sql_next(&db->sql, meta)) {
        uint64_t reserved = sqlite3_column_int64(meta, 0);
        contents->meta.reserved_ids = MAX(reserved, db->tally.highest_id);
        contents->meta.wall_offset_ms = sqlite3_column_int64(meta, 1);
        sqlite3_reset(meta);
    } else {
        sql_fail(&db->sql, SQLITE_CORRUPT, "its record of the ids in use is missing");
    }

    sqlite3_stmt *notes = sql_query(&db->sql, "SELECT name, value FROM notes", NULL);
    while (sql_next(&db->sql, notes)) {
        struct note *note = NEW(struct note);
        note->name = must(strdup((const char *)sqlite3_column_text(notes, 0) ?: ""));
        note->value = sql_column_blob(notes, 1);
        LL_PREPEND(contents->notes, note);
    }
}

static void backend_close(void *self)
{
    struct backend *db = self;
    sql_close(&db->sql);
    rows_close(db);
    HASH_CLEAR(hh, db->queues_by_id);
    buffer_free(&db->damaged);
    if (db->folder >= 0)
        close(db->folder);
    free(db->trouble);
    free(db->path);
    free(db);
}

static char *backend_copy(const void *self, const char *path)
{
    const struct backend *db = self;
    return format_copy(db->path, path);
}

static struct store_queue *queue_new(UNUSED void *self, const char *name)
{
    return backend_queue_new(name);
}

static const struct backend_functions functions = {
    .takes_latecomers = true,
    .close = backend_close,
    .queue_new = queue_new,
    .queue_free = backend_queue_free,
    .perform = backend_perform,
    .keep_up = backend_keep_up,
    .tidy = backend_tidy,
    .copy = backend_copy,
};

struct opened_backend sqlite_open(const char *path, struct backend_contents *contents,
                                  struct buffer *error)
{
    /* The statistics cost a lock for each allocation. This does nothing once SQLite is in use. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    struct backend *db = NEW(struct backend);
    db->folder = -1;
    format_open(&db->sql, path, sql_migrations);
    load_contents(db, contents);
    if (!db->sql.failure) {
        db->path = must(strdup(sqlite3_db_filename(db->sql.connection, "main")));
        disk_watch(db);
    }
    if (db->sql.failure) {
        const char *way_to_start = format_explain_failure(&db->sql);
        buffer_printf(error, "cannot use the database %s: %s", path, db->sql.message);
        backend_close(db);
        return (struct opened_backend){.functions = &functions, .way_to_start = way_to_start};
    }
    sqlite3_db_config(db->sql.connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return (struct opened_backend){.functions = &functions, .self = db};
}
