/* Writing task rows. Starting a statement costs more than a row does, so inserts go in groups and
 * deletes in ranges of ids. */
#include "daemon/store/sql_backend.h"

/* In the order of how commonly they are set: an insert names only as many as its rows need. */
static const char *const insert_columns[] = {
    "id",           "queue",   "state",    "rank",       "owner",    "submitted",
    "payload_size", "payload", "attempts", "started",    "finished", "output",
    "priority",     "due",     "deadline", "cancelling", "key",      "unique_key",
};

#define COLUMNS COUNT_OF(insert_columns)
#define LARGEST_INSERT 16
#define MOST_HELD_BACK 512

static const size_t insert_widths[INSERT_WIDTHS] = {8, 12, COLUMNS};
static const size_t insert_sizes[INSERT_SIZES] = {LARGEST_INSERT, 4, 1};

int64_t rank_of(const struct task_record *task)
{
    if (task->behind_key)
        return 0;
    if (task->state == TASK_QUEUED)
        return -(int64_t)task->priority;
    return task->state == TASK_DELAYED ? task->due_ms : task->finished_ms;
}

static struct sql_value inline_payload(const struct task_record *task)
{
    if (task->state == TASK_SUCCEEDED || has_separate_payload(task))
        return sql_blob(NULL);
    struct slice payload = blob_slice(task->payload);
    return sql_bytes(payload.data, payload.size);
}

static void list_values(const struct store_row *row, struct sql_value *value)
{
    const struct task_record *task = &row->record;
    *value++ = sql_int(task->id);
    *value++ = sql_int(queue_of(row->queue)->id);
    *value++ = sql_int(stored_state(task));
    *value++ = sql_int(rank_of(task));
    *value++ = sql_int(task->owner);
    *value++ = sql_int(task->submitted_ms);
    *value++ = sql_int(task->payload_size);
    *value++ = inline_payload(task);
    *value++ = sql_optional(task->attempts);
    *value++ = sql_optional(task->started_ms);
    *value++ = sql_optional(task->finished_ms);
    *value++ = sql_blob(task->output);
    *value++ = sql_optional(task->priority);
    *value++ = sql_optional(task->due_ms);
    *value++ = sql_optional(task->deadline_ms);
    *value++ = sql_optional(task->cancelling);
    *value++ = sql_blob(task->key);
    *value = sql_blob(task->unique);
}

/* OR FAIL spares SQLite a journal for undoing the statement; the whole transaction is undone. */
static char *insert_text(enum table table, size_t columns, size_t rows)
{
    struct buffer text = {0};
    buffer_printf(&text, "INSERT OR FAIL INTO %s ", table == TABLE_TASKS ? "tasks" : "finished");
    for (size_t column = 0; column < columns; column++)
        buffer_printf(&text, "%s%s", column ? ", " : "(", insert_columns[column]);
    for (size_t i = 0; i < rows * columns; i++)
        buffer_append_string(&text, i == 0 ? ") VALUES (?" : i % columns ? ", ?" : "), (?");
    char *result = format_string("%s)", buffer_string(&text));
    buffer_free(&text);
    return result;
}

static void insert_group(struct backend *db, enum table table, const struct store_row *rows,
                         size_t size)
{
    struct sql_value values[LARGEST_INSERT][COLUMNS];
    size_t count = insert_sizes[size], width = 0;
    for (size_t row = 0; row < count; row++) {
        list_values(&rows[row], values[row]);
        for (size_t column = insert_widths[width]; column < COLUMNS; column++)
            while (values[row][column].type != SQLITE_NULL && insert_widths[width] <= column)
                width++;
    }
    size_t columns = insert_widths[width];
    char **text = &db->insert_texts[table][width][size];
    *text = *text ?: insert_text(table, columns, count);
    sqlite3_stmt *insert = sql_query(&db->sql, *text, NULL);
    for (size_t row = 0; insert && row < count; row++)
        for (size_t column = 0; column < columns; column++)
            sql_bind(&db->sql, insert, row * columns + column + 1, &values[row][column]);
    sql_next(&db->sql, insert);
}

void rows_insert_held(struct backend *db, enum table table)
{
    struct buffer *held = &db->inserts[table];
    for (size_t size = 0; size < INSERT_SIZES; size++) {
        size_t bytes = insert_sizes[size] * sizeof(struct store_row);
        for (; held->size >= bytes; buffer_consume(held, bytes))
            insert_group(db, table, (const struct store_row *)held->data, size);
    }
}

static int compare_ids(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* `text` deletes the ids ?1 to ?2. What that misses must be in bundles. Empties `held`. */
static void delete_ranges(struct backend *db, const char *text, struct buffer *held)
{
    uint64_t *ids = (uint64_t *)held->data;
    size_t count = held->size / sizeof *ids, deleted = 0;
    if (count > 1)
        qsort(ids, count, sizeof *ids, compare_ids);
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && ids[end] == ids[end - 1] + 1)
            end++;
        size_t rows = sql_run(&db->sql, text, VALUES(sql_int(ids[start]), sql_int(ids[end - 1])));
        deleted += rows + (rows < end - start ? bundles_delete(db, ids[start], ids[end - 1]) : 0);
    }
    if (deleted != count)
        sql_fail(&db->sql, SQLITE_MISMATCH, "a task is not where it should be");
    buffer_consume(held, held->size);
}

#define IN_RANGE " WHERE id BETWEEN ?1 AND ?2 AND members IS NULL"

void rows_flush(struct backend *db)
{
    run_end(db);
    rows_insert_held(db, TABLE_TASKS);
    if (db->deletes.size)
        delete_ranges(db, "DELETE FROM tasks" IN_RANGE " AND state = 0", &db->deletes);
    rows_insert_held(db, TABLE_FINISHED);
}

void rows_discard(struct backend *db)
{
    buffer_free(&db->inserts[TABLE_TASKS]);
    buffer_free(&db->inserts[TABLE_FINISHED]);
    buffer_free(&db->deletes);
    db->run = (struct run){0};
}

void rows_close(struct backend *db)
{
    rows_discard(db);
    for (size_t table = 0; table < TABLES; table++)
        for (size_t width = 0; width < INSERT_WIDTHS; width++)
            for (size_t size = 0; size < INSERT_SIZES; size++)
                free(db->insert_texts[table][width][size]);
}

static void delete_payload(struct backend *db, uint64_t id)
{
    sql_run(&db->sql, "DELETE FROM payloads WHERE id = ?", VALUES(sql_int(id)));
}

static void hold_insert(struct backend *db, enum table table, const struct row *row)
{
    push(&db->inserts[table], &row->public, sizeof row->public);
    if (db->inserts[table].size >= MOST_HELD_BACK * sizeof row->public)
        rows_flush(db);
}

void row_append(struct backend *db, const struct row *row)
{
    const struct task_record *task = &row->public.record;
    run_note_append(db, &row->public);
    counts_append(db, row);
    hold_insert(db, TABLE_TASKS, row);
    if (has_separate_payload(task))
        sql_run(&db->sql, "INSERT INTO payloads VALUES (?, ?)",
                VALUES(sql_int(task->id), sql_blob(task->payload)));
}

static void give_own_row(struct backend *db, const struct row *row)
{
    if (row->bundled)
        bundle_break_up(db, row->public.record.id);
}

void row_finish(struct backend *db, const struct row *stored, const struct row *ended)
{
    const struct task_record *task = &stored->public.record;
    give_own_row(db, stored);
    counts_subtract(db, stored);
    counts_add(db, ended);
    if (stored_state(task) == TASK_QUEUED)
        push(&db->deletes, &task->id, sizeof task->id);
    else
        sql_run(&db->sql, "DELETE FROM tasks WHERE id = ?", VALUES(sql_int(task->id)));
    if (has_separate_payload(task) && !has_separate_payload(&ended->public.record))
        delete_payload(db, task->id);
    hold_insert(db, TABLE_FINISHED, ended);
}

void row_update(struct backend *db, struct row *row, const struct task_record *changed)
{
    struct task_record *task = &row->public.record;
    give_own_row(db, row);
    counts_subtract(db, row);
    task->state = changed->state;
    task->behind_key = changed->behind_key;
    task->cancelling = changed->cancelling;
    task->attempts = changed->attempts;
    task->due_ms = changed->due_ms;
    task->deadline_ms = changed->deadline_ms;
    task->started_ms = changed->started_ms;
    task->finished_ms = changed->finished_ms;
    counts_add(db, row);
    sql_run(&db->sql,
            "UPDATE OR FAIL tasks SET state = ?, rank = ?, cancelling = ?, attempts = ?, due = ?,"
            " deadline = ?, started = ?, finished = ? WHERE id = ?",
            VALUES(sql_int(stored_state(task)), sql_int(rank_of(task)),
                   sql_optional(task->cancelling), sql_optional(task->attempts),
                   sql_optional(task->due_ms), sql_optional(task->deadline_ms),
                   sql_optional(task->started_ms), sql_optional(task->finished_ms),
                   sql_int(task->id)));
}

void row_set_output(struct backend *db, uint64_t id, const struct blob *output)
{
    sql_run(&db->sql, "UPDATE tasks SET output = ? WHERE id = ?",
            VALUES(sql_blob(output), sql_int(id)));
}

void rows_delete(struct backend *db, struct store_row *rows)
{
    if (!rows)
        return;
    bool finished = table_of(rows->record.state) == TABLE_FINISHED;
    struct buffer ids = {0};
    for (struct store_row *row = rows; row; row = row->next) {
        give_own_row(db, row_of(row));
        counts_subtract(db, row_of(row));
        push(&ids, &row->record.id, sizeof row->record.id);
        if (has_separate_payload(&row->record))
            delete_payload(db, row->record.id);
    }
    delete_ranges(db, finished ? "DELETE FROM finished" IN_RANGE : "DELETE FROM tasks" IN_RANGE,
                  &ids);
    buffer_free(&ids);
}
