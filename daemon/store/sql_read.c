/* Reading task rows, without trusting what is in them. */
#include "daemon/store/bundle.h"
#include "daemon/store/sql_backend.h"

/* The positions of ROW_COLUMNS. */
enum column {
    ID,
    QUEUE,
    STATE,
    RANK,
    OWNER,
    SUBMITTED,
    PAYLOAD_SIZE,
    ATTEMPTS,
    STARTED,
    FINISHED,
    PRIORITY,
    DUE,
    DEADLINE,
    CANCELLING,
    MEMBERS,
    KEY,
    UNIQUE_KEY,
    PAYLOAD,
    OUTPUT_SIZE,
};

static int64_t read_number(struct row *row, sqlite3_stmt *query, enum column column)
{
    sqlite3_value *value = sqlite3_column_value(query, column);
    int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER)
        return sqlite3_value_int64(value);
    row->garbled |= type != SQLITE_NULL;
    return 0;
}

static void read_state(struct row *row, int64_t state)
{
    struct task_record *task = &row->public.record;
    task->behind_key = state == BEHIND_KEY;
    if (task->behind_key) {
        task->state = TASK_QUEUED;
    } else if (state >= 0 && state < TASK_STATES && state != TASK_RUNNING) {
        task->state = state;
    } else {
        task->state = TASK_FAILED;
        row->garbled = true;
    }
}

static struct row *read_row(sqlite3_stmt *query, struct queue *queue)
{
    struct row *row = NEW(struct row);
    struct task_record *task = &row->public.record;
    row->public.queue = &queue->public;
    task->id = read_number(row, query, ID);
    read_state(row, read_number(row, query, STATE));
    row->rank = read_number(row, query, RANK);
    task->owner = read_number(row, query, OWNER);
    task->submitted_ms = read_number(row, query, SUBMITTED);
    task->payload_size = read_number(row, query, PAYLOAD_SIZE);
    task->attempts = read_number(row, query, ATTEMPTS);
    task->started_ms = read_number(row, query, STARTED);
    task->finished_ms = read_number(row, query, FINISHED);
    task->priority = read_number(row, query, PRIORITY);
    task->due_ms = read_number(row, query, DUE);
    task->deadline_ms = read_number(row, query, DEADLINE);
    task->cancelling = read_number(row, query, CANCELLING);
    task->key = sql_column_blob(query, KEY);
    task->unique = sql_column_blob(query, UNIQUE_KEY);
    task->payload = sql_column_blob(query, PAYLOAD);
    row->has_output = sqlite3_column_type(query, OUTPUT_SIZE) != SQLITE_NULL;
    row->output_size = read_number(row, query, OUTPUT_SIZE);
    row->garbled |= row->rank != rank_of(task);
    return row;
}

/* One of a garbled bundle gets no payload but a size, so it stays unreadable as a row too. */
static struct row *member_row(const struct row *shared, const struct bundle_member *member)
{
    struct row *row = memcpy(must(malloc(sizeof *row)), shared, sizeof *row);
    struct task_record *task = &row->public.record;
    task->id = member->id;
    task->payload_size = row->garbled ? 1 : member->payload.size;
    task->payload = row->garbled ? NULL : blob_new(member->payload.data, member->payload.size);
    blob_ref(task->key);
    blob_ref(task->unique);
    return row;
}

static bool is_left_out(const struct rows *rows, int64_t rank, int64_t id)
{
    return rank == rows->first_rank &&
           (rows->descending ? id > rows->first_id : id < rows->first_id);
}

/* A garbled mask may name ids that are other tasks', or that no task can have. */
static bool is_foreign(struct backend *db, uint64_t id, uint64_t bundle_id)
{
    return sql_number(&db->sql,
                      "SELECT ?1 < 1 OR EXISTS (SELECT 1 FROM tasks WHERE id >= ?1 AND id < ?2)"
                      " OR EXISTS (SELECT 1 FROM finished WHERE id = ?1)",
                      VALUES(sql_int(id), sql_int(bundle_id)));
}

/* Takes `shared`, the bundle's own row. */
static void read_members(struct rows *rows, struct row *shared)
{
    const struct task_record *task = &shared->public.record;
    struct bundle bundle;
    int64_t mask = read_number(shared, rows->query, MEMBERS);
    shared->garbled |= !bundle_unpack(&bundle, task->id, mask, blob_slice(task->payload));
    shared->bundled = true;
    for (size_t i = 0; i < bundle.count; i++) {
        const struct bundle_member *member =
            &bundle.members[rows->descending ? i : bundle.count - 1 - i];
        if (is_left_out(rows, shared->rank, (int64_t)member->id) ||
            (shared->garbled && is_foreign(rows->db, member->id, bundle.id)))
            continue;
        struct row *row = member_row(shared, member);
        LL_PREPEND(rows->members, &row->public);
    }
    row_free(shared);
}

struct rows rows_query(struct backend *db, const char *text, const struct sql_value *values)
{
    rows_flush(db);
    return (struct rows){.db = db, .query = sql_query(&db->sql, text, values)};
}

struct row *rows_next(struct rows *rows)
{
    while (!rows->members) {
        if (!sql_next(&rows->db->sql, rows->query))
            return NULL;
        int64_t id = sqlite3_column_int64(rows->query, QUEUE);
        struct queue *queue;
        HASH_FIND(hh, rows->db->queues_by_id, &id, sizeof id, queue);
        if (!queue)
            continue;
        struct row *row = read_row(rows->query, queue);
        if (sqlite3_column_type(rows->query, MEMBERS) == SQLITE_NULL)
            return row;
        read_members(rows, row);
    }
    struct store_row *member = rows->members;
    rows->members = member->next;
    member->next = NULL;
    return row_of(member);
}

void rows_end(struct rows *rows)
{
    sqlite3_reset(rows->query);
    store_rows_free(rows->members);
    rows->members = NULL;
}

struct row *rows_first(struct rows rows)
{
    struct row *row = rows_next(&rows);
    rows_end(&rows);
    return row;
}

struct row *row_find(struct backend *db, enum table table, uint64_t id)
{
    const char *text = "SELECT " ROW_COLUMNS " FROM finished WHERE id = ?1";
    if (table == TABLE_TASKS)
        text = "SELECT " ROW_COLUMNS " FROM tasks WHERE id = coalesce(" BUNDLE_AT("?1") ", ?1)";
    struct rows rows = rows_query(db, text, VALUES(sql_int(id)));
    struct row *row;
    while ((row = rows_next(&rows)) && row->public.record.id != id)
        row_free(row);
    rows_end(&rows);
    return row;
}

struct row *row_find_anywhere(struct backend *db, uint64_t id)
{
    return row_find(db, TABLE_TASKS, id) ?: row_find(db, TABLE_FINISHED, id);
}

struct row *row_find_by_key(struct backend *db, struct store_queue *queue, const struct blob *key)
{
    return rows_first(rows_query(db,
                                 "SELECT " ROW_COLUMNS " FROM tasks INDEXED BY tasks_by_key"
                                 " WHERE queue = ? AND key = ? ORDER BY state, id",
                                 VALUES(sql_int(queue_of(queue)->id), sql_blob(key))));
}

void row_free(struct row *row)
{
    if (!row)
        return;
    row->public.next = NULL;
    store_rows_free(&row->public);
}

static struct blob *read_blob(struct backend *db, const char *text, uint64_t id)
{
    sqlite3_stmt *query = sql_query(&db->sql, text, VALUES(sql_int(id)));
    struct blob *blob = sql_next(&db->sql, query) ? sql_column_blob(query, 0) : NULL;
    sqlite3_reset(query);
    return blob;
}

/* SQLite lets a transaction write no more once it has met a damaged page. So the task is noted, and
 * the transaction's next try passes its payload by. */
static struct blob *read_separate_payload(struct backend *db, uint64_t id)
{
    const uint64_t *damaged = (const uint64_t *)db->damaged.data;
    for (size_t i = 0; i < db->damaged.size / sizeof id; i++)
        if (damaged[i] == id)
            return NULL;
    if (db->sql.failure)
        return NULL;
    struct blob *payload = read_blob(db, "SELECT payload FROM payloads WHERE id = ?", id);
    if ((db->sql.failure & 0xff) == SQLITE_CORRUPT)
        push(&db->damaged, &id, sizeof id);
    return payload;
}

bool row_load_payload(struct backend *db, struct row *row)
{
    struct task_record *task = &row->public.record;
    if (has_separate_payload(task))
        blob_replace(&task->payload, read_separate_payload(db, task->id));
    db->loaded += blob_slice(task->payload).size;
    return !row->garbled && task->payload && task->payload->size == task->payload_size;
}

void row_load_output(struct backend *db, struct row *row)
{
    struct task_record *task = &row->public.record;
    if (!row->has_output)
        return;
    task->output =
        read_blob(db,
                  table_of(task->state) == TABLE_TASKS ? "SELECT output FROM tasks WHERE id = ?"
                                                       : "SELECT output FROM finished WHERE id = ?",
                  task->id);
    db->loaded += row->output_size;
}
