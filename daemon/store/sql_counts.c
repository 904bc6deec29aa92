/* Queues and their counts. The counts are stored, so that opening never reads the backlog. A commit
 * that only appends leaves them unwritten, which saves it a page: opening adds the few tasks whose
 * ids lie above `counted_through`. */
#include "daemon/store/sql_backend.h"

#define MOST_UNCOUNTED 16384
/* A finished task's numbers, its index entry, and their share of half-empty pages. */
#define KEPT_OVERHEAD_BYTES 96

struct store_queue *backend_queue_new(const char *name)
{
    struct queue *queue = NEW(struct queue);
    queue->public.name = must(strdup(name));
    return &queue->public;
}

void backend_queue_free(struct store_queue *queue)
{
    free((char *)queue->name);
    free(queue_of(queue));
}

static void register_queue(struct backend *db, struct queue *queue, int64_t id)
{
    queue->id = id;
    db->last_queue_id = MAX(db->last_queue_id, id);
    HASH_ADD(hh, db->queues_by_id, id, sizeof queue->id, queue);
}

static struct queue *touch(struct backend *db, struct store_queue *public)
{
    struct queue *queue = queue_of(public);
    if (!queue->id)
        register_queue(db, queue, db->last_queue_id + 1);
    if (!queue->unsaved)
        LL_PREPEND2(db->unsaved, queue, next_unsaved);
    queue->unsaved = true;
    return queue;
}

struct store_counts *counts_change(struct backend *db, struct store_queue *queue)
{
    db->tally.must_save = true;
    return &touch(db, queue)->counts;
}

uint64_t kept_size(const struct row *row)
{
    const struct task_record *task = &row->public.record;
    return KEPT_OVERHEAD_BYTES + row->output_size + blob_slice(task->key).size +
           blob_slice(task->unique).size + (task->state == TASK_SUCCEEDED ? 0 : task->payload_size);
}

/* Stops at 0, since a garbled row may claim more than it once added. */
static void adjust(uint64_t *count, int sign, uint64_t amount)
{
    *count = sign > 0 ? *count + amount : *count - MIN(*count, amount);
}

static void count_row(struct store_counts *counts, const struct row *row, int sign)
{
    const struct task_record *task = &row->public.record;
    if (table_of(task->state) == TABLE_FINISHED) {
        adjust(&counts->kept, sign, 1);
        adjust(&counts->kept_bytes, sign, counts->kept ? kept_size(row) : UINT64_MAX);
        return;
    }
    if (task->behind_key) {
        adjust(&counts->behind_key, sign, 1);
    } else if (task->state == TASK_FAILED) {
        adjust(&counts->failed, sign, 1);
        adjust(&counts->held_keys, sign, task->key != NULL);
    } else {
        adjust(task->state == TASK_DELAYED ? &counts->delayed : &counts->ready, sign, 1);
    }
    bool any = counts->ready || counts->delayed || counts->behind_key || counts->failed;
    adjust(&counts->backlog_bytes, sign, any ? task->payload_size : UINT64_MAX);
}

void counts_add(struct backend *db, const struct row *row)
{
    count_row(counts_change(db, row->public.queue), row, +1);
}

void counts_subtract(struct backend *db, const struct row *row)
{
    count_row(counts_change(db, row->public.queue), row, -1);
}

void counts_append(struct backend *db, const struct row *row)
{
    const struct task_record *task = &row->public.record;
    struct queue *queue = touch(db, row->public.queue);
    count_row(&queue->counts, row, +1);
    queue->counts.unique_keys += task->unique != NULL;
    db->tally.uncounted++;
    db->tally.must_save |=
        !queue->has_row || task->id <= db->tally.highest_id || db->tally.uncounted > MOST_UNCOUNTED;
    db->tally.highest_id = MAX(db->tally.highest_id, task->id);
}

void counts_save(struct backend *db)
{
    if (!db->tally.must_save)
        return;
    struct queue *queue;
    LL_FOREACH2(db->unsaved, queue, next_unsaved) {
        const struct store_counts *counts = &queue->counts;
        sql_run(&db->sql, "REPLACE INTO queues VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                VALUES(sql_int(queue->id), sql_text(queue->public.name),
                       sql_int(db->tally.highest_id), sql_int(counts->ready),
                       sql_int(counts->delayed), sql_int(counts->behind_key),
                       sql_int(counts->failed), sql_int(counts->held_keys),
                       sql_int(counts->backlog_bytes), sql_int(counts->kept),
                       sql_int(counts->kept_bytes), sql_int(counts->unique_keys)));
    }
}

void counts_commit(struct backend *db)
{
    bool saved = db->tally.must_save;
    struct queue *queue;
    LL_FOREACH2(db->unsaved, queue, next_unsaved) {
        if (memcmp(&queue->committed, &queue->counts, sizeof queue->counts) != 0) {
            struct counts_change change = {&queue->public, queue->counts};
            push(&db->batch->changes, &change, sizeof change);
            queue->committed = queue->counts;
        }
        queue->has_row |= saved;
        queue->unsaved = !saved;
    }
    if (saved) {
        db->unsaved = NULL;
        db->tally = (struct tally){.highest_id = db->tally.highest_id};
    }
    db->committed_tally = db->tally;
}

void counts_roll_back(struct backend *db)
{
    struct queue *queue;
    LL_FOREACH2(db->unsaved, queue, next_unsaved) {
        queue->counts = queue->committed;
    }
    db->tally = db->committed_tally;
}

static struct store_queue *read_queue(struct backend *db, sqlite3_stmt *query)
{
    struct queue *queue =
        queue_of(backend_queue_new((const char *)sqlite3_column_text(query, 1) ?: ""));
    register_queue(db, queue, sqlite3_column_int64(query, 0));
    queue->has_row = true;
    uint64_t counted_through = sqlite3_column_int64(query, 2);
    db->tally.highest_id = MAX(db->tally.highest_id, counted_through);
    queue->counts = (struct store_counts){
        .ready = sqlite3_column_int64(query, 3),
        .delayed = sqlite3_column_int64(query, 4),
        .behind_key = sqlite3_column_int64(query, 5),
        .failed = sqlite3_column_int64(query, 6),
        .held_keys = sqlite3_column_int64(query, 7),
        .backlog_bytes = sqlite3_column_int64(query, 8),
        .kept = sqlite3_column_int64(query, 9),
        .kept_bytes = sqlite3_column_int64(query, 10),
        .unique_keys = sqlite3_column_int64(query, 11),
    };
    return &queue->public;
}

void counts_load(struct backend *db, struct store_queue **queues)
{
    sqlite3_stmt *query = sql_query(&db->sql, "SELECT * FROM queues", NULL);
    while (sql_next(&db->sql, query)) {
        struct store_queue *queue = read_queue(db, query);
        LL_PREPEND(*queues, queue);
    }
    struct rows uncounted =
        rows_query(db, "SELECT " ROW_COLUMNS " FROM tasks WHERE id > ? ORDER BY id",
                   VALUES(sql_int(db->tally.highest_id)));
    for (struct row *row; (row = rows_next(&uncounted)); row_free(row))
        counts_append(db, row);

    db->tally.must_save = false; /* or reads would fail on a disk that cannot be written */
    db->committed_tally = db->tally;
    struct store_queue *queue;
    LL_FOREACH(*queues, queue) {
        queue->counts = queue_of(queue)->committed = queue_of(queue)->counts;
    }
}
