/* What time brings. Each step does a bounded share, and returns when it next has work. */
#include "daemon/store/sql_backend.h"

#define STEP_ROWS 1024
#define STEP_BYTES (8 * MIB)

static struct sql_value queue_id(const struct store_op *op)
{
    return sql_int(queue_of(op->queue)->id);
}

static int64_t release_due(struct backend *db, struct store_op *op)
{
    struct rows query = rows_query(db,
                                   "SELECT " ROW_COLUMNS " FROM tasks INDEXED BY tasks_in_order"
                                   " WHERE queue = ? AND state = 1 ORDER BY rank, id",
                                   VALUES(queue_id(op)));
    struct row *due[STEP_ROWS], *row;
    size_t count = 0;
    while ((row = rows_next(&query)) && row->rank <= op->sweep.now_ms && count < STEP_ROWS)
        due[count++] = row;
    rows_end(&query);
    int64_t next_ms = row ? row->rank : NEVER;
    row_free(row);
    for (size_t i = 0; i < count; i++)
        task_release(db, op, due[i], due[i]->public.record, op->sweep.now_ms);
    return next_ms;
}

static int64_t list_overdue(struct backend *db, struct store_op *op)
{
    struct rows query =
        rows_query(db,
                   "SELECT " ROW_COLUMNS " FROM tasks INDEXED BY tasks_by_deadline"
                   " WHERE queue = ? AND deadline IS NOT NULL AND state <> 3 ORDER BY deadline, id",
                   VALUES(queue_id(op)));
    struct store_row **end = &op->sweep.overdue;
    struct row *row;
    for (size_t count = 0; (row = rows_next(&query)); count++) {
        if (row->public.record.deadline_ms > op->sweep.now_ms || count == STEP_ROWS)
            break;
        blob_replace(&row->public.record.payload, NULL);
        row_load_output(db, row);
        *end = &row->public;
        end = &row->public.next;
    }
    rows_end(&query);
    int64_t next_ms = row ? row->public.record.deadline_ms : NEVER;
    row_free(row);
    return next_ms;
}

#define FINISHED_AS(state)                                                                         \
    "SELECT " ROW_COLUMNS " FROM finished INDEXED BY finished_in_order"                            \
    " WHERE queue = ?1 AND state = " #state
#define OLDEST_FINISHED                                                                            \
    FINISHED_AS(4)                                                                                 \
    " UNION ALL " FINISHED_AS(5) " UNION ALL " FINISHED_AS(6) " UNION ALL " FINISHED_AS(7)

static int64_t drop_finished(struct backend *db, struct store_op *op)
{
    struct rows query = rows_query(db, OLDEST_FINISHED " ORDER BY rank, id", VALUES(queue_id(op)));
    uint64_t kept_bytes = queue_of(op->queue)->counts.kept_bytes, dropped_bytes = 0;
    struct store_row *dropped = NULL;
    int64_t next_ms = NEVER;
    struct row *row;
    for (size_t count = 0; (row = rows_next(&query)); count++) {
        bool too_much = kept_bytes - MIN(kept_bytes, dropped_bytes) > op->sweep.keep_bytes;
        int64_t end_ms = too_much ? op->sweep.now_ms : clock_add(row->rank, op->sweep.keep_ms);
        if (end_ms > op->sweep.now_ms || count == STEP_ROWS || dropped_bytes >= STEP_BYTES) {
            next_ms = end_ms;
            break;
        }
        dropped_bytes += kept_size(row);
        LL_PREPEND(dropped, &row->public);
    }
    rows_end(&query);
    row_free(row);
    rows_delete(db, dropped);
    store_rows_free(dropped);
    return next_ms;
}

static int64_t first_key_expiry(struct backend *db, const struct store_op *op)
{
    sqlite3_stmt *query =
        sql_query(&db->sql, "SELECT finished FROM kept_keys WHERE queue = ? ORDER BY finished",
                  VALUES(queue_id(op)));
    int64_t finished_ms = sql_next(&db->sql, query) ? sqlite3_column_int64(query, 0) : NEVER;
    sqlite3_reset(query);
    return clock_add(finished_ms, op->sweep.keep_ms);
}

#define DELETE_EXPIRED(table, columns)                                                             \
    "DELETE FROM " table " WHERE queue = ?1 AND (" columns ") IN (SELECT " columns                 \
    " FROM kept_keys"                                                                              \
    " WHERE queue = ?1 AND finished <= ?2 ORDER BY finished, id LIMIT ?3)"

static int64_t drop_unique_keys(struct backend *db, struct store_op *op)
{
    int64_t next_ms = first_key_expiry(db, op);
    if (next_ms > op->sweep.now_ms)
        return next_ms;
    const struct sql_value *values =
        VALUES(queue_id(op), sql_int(op->sweep.now_ms - op->sweep.keep_ms), sql_int(STEP_ROWS));
    counts_change(db, op->queue)->unique_keys -=
        sql_run(&db->sql, DELETE_EXPIRED("unique_keys", "key, id"), values);
    sql_run(&db->sql, DELETE_EXPIRED("kept_keys", "finished, id"), values);
    return first_key_expiry(db, op);
}

enum store_status perform_sweep(struct backend *db, struct store_op *op)
{
    static int64_t (*const steps[])(struct backend *, struct store_op *) = {
        release_due,
        list_overdue,
        drop_finished,
        drop_unique_keys,
    };
    op->sweep.overdue = NULL;
    op->sweep.next_ms = NEVER;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        int64_t next_ms = steps[i](db, op);
        op->sweep.next_ms = MIN(op->sweep.next_ms, MAX(next_ms, op->sweep.now_ms));
    }
    return STORE_OK;
}
