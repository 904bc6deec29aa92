/* The operations that move one task through its life. */
#include "daemon/store/sql_backend.h"

#include <inttypes.h>

/* About what a task takes on disk beside its payload and keys. */
#define ROW_OVERHEAD_BYTES 64

void task_fail_unreadable(struct backend *db, struct store_op *op, struct row *row)
{
    struct task_record failed = row->public.record;
    failed.state = TASK_FAILED;
    failed.finished_ms = db->batch->now_ms;
    row_update(db, row, &failed);
    struct blob *error = blob_printf(UNREADABLE_RECORD);
    row_set_output(db, failed.id, error);
    if (!db->sql.failure)
        log_limited(&db->unreadable_log, "task %" PRIu64 " of %s has failed: %s", failed.id,
                    row->public.queue->name, error->data);
    blob_replace(&row->public.record.output, error);
    blob_replace(&row->public.record.payload, NULL);
    LL_PREPEND(op->rows, &row->public);
}

void task_release(struct backend *db, struct store_op *op, struct row *row,
                  struct task_record changed, int64_t now_ms)
{
    struct task_record *task = &row->public.record;
    changed.behind_key = false;
    changed.state = changed.due_ms > now_ms ? TASK_DELAYED : TASK_QUEUED;
    row_update(db, row, &changed);
    bool with_payload = task->state == TASK_QUEUED && db->loaded < STORE_LOAD_BYTES;
    if (with_payload ? !row_load_payload(db, row) : row->garbled) {
        task_fail_unreadable(db, op, row);
        return;
    }
    if (with_payload)
        row_load_output(db, row);
    else
        blob_replace(&task->payload, NULL);
    LL_PREPEND(op->rows, &row->public);
}

static void release_next_of_key(struct backend *db, struct store_op *op, const struct row *gone)
{
    const struct task_record *task = &gone->public.record;
    if (!task->key || task->behind_key)
        return;
    struct row *next = row_find_by_key(db, gone->public.queue, task->key);
    if (next && next->public.record.behind_key)
        task_release(db, op, next, next->public.record, db->batch->now_ms);
    else
        row_free(next);
}

/* Takes `row`. */
static void restart_failed(struct backend *db, struct store_op *op, struct row *row,
                           int64_t deadline_ms)
{
    task_release(db, op, row, (struct task_record){.deadline_ms = deadline_ms}, db->batch->now_ms);
}

static void free_unique_key(struct backend *db, const struct row *row)
{
    const struct task_record *task = &row->public.record;
    if (!task->unique)
        return;
    counts_change(db, row->public.queue)->unique_keys -=
        sql_run(&db->sql, "DELETE FROM unique_keys WHERE queue = ? AND key = ? AND id = ?",
                VALUES(sql_int(queue_of(row->public.queue)->id), sql_blob(task->unique),
                       sql_int(task->id)));
    if (task->state == TASK_SUCCEEDED)
        sql_run(&db->sql, "DELETE FROM kept_keys WHERE queue = ? AND finished = ? AND id = ?",
                VALUES(sql_int(queue_of(row->public.queue)->id), sql_int(task->finished_ms),
                       sql_int(task->id)));
}

static void start_keeping_unique_key(struct backend *db, const struct row *row)
{
    const struct task_record *task = &row->public.record;
    if (task->unique)
        sql_run(&db->sql, "INSERT OR IGNORE INTO kept_keys VALUES (?, ?, ?, ?)",
                VALUES(sql_int(queue_of(row->public.queue)->id), sql_int(task->finished_ms),
                       sql_int(task->id), sql_blob(task->unique)));
}

static enum store_status find_unique(struct backend *db, struct store_op *op,
                                     const struct digest *digest)
{
    sqlite3_stmt *query =
        sql_query(&db->sql, "SELECT id, digest = ? FROM unique_keys WHERE queue = ? AND key = ?",
                  VALUES(sql_bytes(digest, sizeof *digest), sql_int(queue_of(op->queue)->id),
                         sql_blob(op->task->unique)));
    if (!sql_next(&db->sql, query))
        return STORE_NOT_FOUND;
    op->existing_id = sqlite3_column_int64(query, 0);
    bool same_payload = sqlite3_column_int(query, 1);
    sqlite3_reset(query);
    if (!same_payload)
        return STORE_CONFLICT;

    struct row *row = row_find(db, TABLE_TASKS, op->existing_id);
    if (row && row->public.record.state == TASK_FAILED)
        restart_failed(db, op, row, op->task->deadline_ms);
    else
        row_free(row);
    return STORE_DUPLICATE;
}

enum store_status perform_find_unique(struct backend *db, struct store_op *op)
{
    struct digest digest = digest_of(blob_slice(op->task->payload));
    return find_unique(db, op, &digest);
}

static enum store_status check_limits(struct backend *db, const struct store_op *op)
{
    enum store_status verdict = backlog_verdict(&queue_of(op->queue)->counts, op);
    if (verdict != STORE_OK)
        return verdict;
    size_t size = blob_slice(op->task->payload).size;
    size_t keys = blob_slice(op->task->key).size + blob_slice(op->task->unique).size;
    return disk_take_room(db, ROW_OVERHEAD_BYTES + size + 2 * keys) ? STORE_OK : STORE_DISK_FULL;
}

static bool is_stored_already(struct backend *db, struct store_op *op)
{
    if (op->task->id > db->tally.highest_id)
        return false;
    struct row *row = row_find_anywhere(db, op->task->id);
    if (!row)
        return false;
    op->append.behind_key = row->public.record.behind_key;
    row_free(row);
    return true;
}

static bool key_is_held(struct backend *db, const struct store_op *op)
{
    struct row *holder = op->task->key ? row_find_by_key(db, op->queue, op->task->key) : NULL;
    bool held = holder;
    row_free(holder);
    return held;
}

enum store_status perform_append(struct backend *db, struct store_op *op)
{
    if (is_stored_already(db, op))
        return STORE_OK;
    struct row row = {.public = {*op->task, op->queue}};
    struct task_record *task = &row.public.record;
    struct digest digest = {0};
    enum store_status status;
    if (task->unique) {
        digest = digest_of(blob_slice(task->payload));
        if ((status = find_unique(db, op, &digest)) != STORE_NOT_FOUND)
            return status;
    }
    if ((status = check_limits(db, op)) != STORE_OK)
        return status;

    task->payload_size = blob_slice(task->payload).size;
    op->append.behind_key = task->behind_key = key_is_held(db, op);
    if (task->behind_key)
        task->state = TASK_QUEUED;
    row_append(db, &row);
    if (task->unique)
        sql_run(&db->sql, "INSERT INTO unique_keys VALUES (?, ?, ?, ?)",
                VALUES(sql_int(queue_of(op->queue)->id), sql_blob(task->unique), sql_int(task->id),
                       sql_bytes(&digest, sizeof digest)));
    return STORE_OK;
}

/* The stored task with what a settle changes. Its blobs are borrowed. */
static struct row settled(const struct row *stored, const struct task_record *outcome)
{
    struct row row = *stored;
    struct task_record *task = &row.public.record;
    task->state = outcome->state;
    task->behind_key = false;
    task->attempts = outcome->attempts;
    task->due_ms = outcome->due_ms;
    task->started_ms = outcome->started_ms;
    task->finished_ms = outcome->finished_ms;
    task->output = outcome->output;
    row.output_size = blob_slice(outcome->output).size;
    return row;
}

static void finish(struct backend *db, struct store_op *op, const struct row *stored)
{
    struct row ended = settled(stored, op->task);
    row_finish(db, stored, &ended);
    if (op->task->state == TASK_SUCCEEDED)
        start_keeping_unique_key(db, &ended);
    else
        free_unique_key(db, &ended);
    release_next_of_key(db, op, stored);
}

static enum store_status settle_stored(struct backend *db, struct store_op *op, struct row *stored)
{
    const struct task_record *task = &stored->public.record;
    enum task_state next = op->task->state;
    if (table_of(task->state) == TABLE_FINISHED)
        return next == task->state ? STORE_OK : STORE_NOT_FOUND;
    if (task->state == TASK_FAILED && next != TASK_FAILED && next != TASK_CANCELLED)
        return STORE_CONFLICT;
    if (table_of(next) == TABLE_FINISHED) {
        finish(db, op, stored);
        rows_flush(db);
        return STORE_OK;
    }
    if (task->behind_key)
        return STORE_CONFLICT;
    struct row changed = settled(stored, op->task);
    row_update(db, stored, &changed.public.record);
    row_set_output(db, task->id, op->task->output);
    return STORE_OK;
}

enum store_status perform_settle(struct backend *db, struct store_op *op)
{
    /* Success keeps nothing that the caller's record lacks, so the row need not be read. */
    if (op->settle.was_ready && op->task->state == TASK_SUCCEEDED && !db->distrust) {
        struct row stored = {.public = {*op->task, op->queue}};
        stored.public.record.state = TASK_QUEUED;
        stored.public.record.behind_key = false;
        finish(db, op, &stored);
        return STORE_OK;
    }
    struct row *stored = row_find_anywhere(db, op->task->id);
    enum store_status status = stored ? settle_stored(db, op, stored) : STORE_NOT_FOUND;
    row_free(stored);
    return status;
}

enum store_status perform_remove(struct backend *db, struct store_op *op)
{
    struct row *row = row_find_anywhere(db, op->id);
    if (!row)
        return STORE_NOT_FOUND;
    rows_delete(db, &row->public);
    free_unique_key(db, row);
    if (table_of(row->public.record.state) == TABLE_TASKS)
        release_next_of_key(db, op, row);
    row_free(row);
    return STORE_OK;
}

enum store_status perform_mark_cancelling(struct backend *db, struct store_op *op)
{
    bundle_break_up(db, op->id);
    int changed =
        sql_run(&db->sql, "UPDATE tasks SET cancelling = 1 WHERE id = ?", VALUES(sql_int(op->id)));
    return changed ? STORE_OK : STORE_NOT_FOUND;
}

enum store_status perform_requeue(struct backend *db, struct store_op *op)
{
    struct row *row = row_find_anywhere(db, op->id);
    if (!row)
        return STORE_NOT_FOUND;
    struct task_record task = row->public.record;
    if (task.state == TASK_FAILED) {
        restart_failed(db, op, row, 0);
    } else if (task.state == TASK_DELAYED && op->requeue.even_delayed) {
        task.due_ms = 0;
        task_release(db, op, row, task, db->batch->now_ms);
    } else {
        row_free(row);
        return STORE_CONFLICT;
    }
    return STORE_OK;
}
