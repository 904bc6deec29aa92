/* The operations that read. */
#include "daemon/store/sql_backend.h"

/* The most unreadable rows that one fetch passes over. */
#define MOST_SKIPPED 256
#define MOST_PRIORITIES 256

/* The rows of queue ?1 and state ?2 from rank ?3 and id ?4 on. Given (rank, id) >= (?3, ?4), SQLite
 * would seek by rank alone and then walk through every task of that rank. */
#define IN_ORDER(table, beyond, first_id, direction)                                               \
    "SELECT " ROW_COLUMNS " FROM " table " INDEXED BY " table "_in_order"                          \
    " WHERE queue = ?1 AND state = ?2 AND rank = ?3 AND id " beyond "= " first_id " UNION ALL "    \
    "SELECT " ROW_COLUMNS " FROM " table " INDEXED BY " table "_in_order"                          \
    " WHERE queue = ?1 AND state = ?2 AND rank " beyond " ?3"                                      \
    " ORDER BY rank " direction ", id " direction

static struct rows query_in_order(struct backend *db, struct store_queue *queue, int state,
                                  bool reversed, int64_t rank, int64_t id)
{
    const char *text = IN_ORDER("tasks", ">", "?4", "ASC");
    if (reversed)
        text = IN_ORDER("tasks", "<", "coalesce(" BUNDLE_AT("?4") ", ?4)", "DESC");
    else if (state != BEHIND_KEY && table_of(state) == TABLE_FINISHED)
        text = IN_ORDER("finished", ">", "?4", "ASC");
    struct rows rows = rows_query(
        db, text, VALUES(sql_int(queue_of(queue)->id), sql_int(state), sql_int(rank), sql_int(id)));
    rows.descending = reversed;
    rows.first_rank = rank;
    rows.first_id = id;
    return rows;
}

static struct rows start_fetch(struct backend *db, const struct store_op *op)
{
    int64_t rank = -(int64_t)op->fetch.from.priority;
    if (op->fetch.from_start)
        rank = op->fetch.reversed ? INT64_MAX : INT64_MIN;
    int64_t id = MIN(op->fetch.from.sequence, (uint64_t)INT64_MAX);
    return query_in_order(db, op->queue, TASK_QUEUED, op->fetch.reversed, rank, id);
}

enum store_status perform_fetch(struct backend *db, struct store_op *op)
{
    struct rows query = start_fetch(db, op);
    struct store_row *unreadable = NULL, *bad, *next;
    uint32_t count = 0, skipped = 0;
    uint64_t bytes = 0;
    struct row *row;
    while ((row = rows_next(&query))) {
        uint64_t size = row->public.record.payload_size;
        bool full = count > 0 && (count >= op->fetch.count || bytes + size > op->fetch.bytes);
        if ((full && !row->garbled) || skipped == MOST_SKIPPED)
            break;
        if (row_load_payload(db, row)) {
            row_load_output(db, row);
            LL_PREPEND(op->rows, &row->public);
            count++;
            bytes += size;
        } else {
            LL_PREPEND(unreadable, &row->public);
            skipped++;
        }
    }
    rows_end(&query);
    op->fetch.more = row;
    if (row)
        op->fetch.from = (struct pool_rank){-row->rank, row->public.record.id};
    row_free(row);
    LL_FOREACH_SAFE(unreadable, bad, next) {
        task_fail_unreadable(db, op, row_of(bad));
    }
    return STORE_OK;
}

enum store_status perform_lookup(struct backend *db, struct store_op *op)
{
    struct row *row = row_find_anywhere(db, op->id);
    if (!row)
        return STORE_NOT_FOUND;
    if (!op->lookup.with_payload || !row_load_payload(db, row))
        blob_replace(&row->public.record.payload, NULL);
    row_load_output(db, row);
    op->rows = &row->public;
    return STORE_OK;
}

/* Lists from the cursor on, and returns whether the page filled before the rows ended. */
static bool list_section(struct backend *db, struct store_op *op, int state, uint32_t *count)
{
    struct store_cursor *cursor = &op->list.cursor;
    struct rows query = query_in_order(db, op->queue, state, false,
                                       cursor->id ? cursor->position : INT64_MIN, cursor->id);
    for (struct row *row; (row = rows_next(&query)); ++*count) {
        struct task_record *task = &row->public.record;
        if (*count >= op->list.count || db->loaded >= STORE_LOAD_BYTES) {
            cursor->position = row->rank;
            cursor->id = task->id;
            row_free(row);
            rows_end(&query);
            return true;
        }
        blob_replace(&task->payload, NULL);
        if (task->state != TASK_SUCCEEDED)
            row_load_output(db, row);
        LL_PREPEND(op->rows, &row->public);
    }
    return false;
}

enum store_status perform_list(struct backend *db, struct store_op *op)
{
    struct store_cursor *cursor = &op->list.cursor;
    uint32_t count = 0;
    bool queued = op->list.state == TASK_QUEUED, swapped = queued && op->list.behind_key_first;
    int first = swapped ? BEHIND_KEY : (int)op->list.state;
    op->list.more = cursor->section == 0 && list_section(db, op, first, &count);
    if (op->list.more || !queued)
        return STORE_OK;
    if (cursor->section == 0)
        *cursor = (struct store_cursor){.section = 1};
    op->list.more = list_section(db, op, swapped ? TASK_QUEUED : BEHIND_KEY, &count);
    return STORE_OK;
}

static void add_first_of_rank(struct backend *db, struct store_op *op, int64_t rank)
{
    struct rows query = query_in_order(db, op->queue, TASK_QUEUED, false, rank, 0);
    struct row *row = NULL;
    for (uint32_t i = 0; i < op->oldest.count; i++) {
        row = rows_next(&query);
        if (!row || row->rank != rank)
            break;
        blob_replace(&row->public.record.payload, NULL);
        LL_PREPEND(op->rows, &row->public);
        row = NULL;
    }
    row_free(row);
    rows_end(&query);
}

enum store_status perform_oldest(struct backend *db, struct store_op *op)
{
    int64_t rank = INT64_MAX;
    for (int i = 0; i < MOST_PRIORITIES; i++) {
        struct row *last = rows_first(query_in_order(db, op->queue, TASK_QUEUED, true, rank, 0));
        if (!last)
            break;
        rank = last->rank;
        row_free(last);
        add_first_of_rank(db, op, rank);
    }
    return STORE_OK;
}

enum store_status perform_find_key(struct backend *db, struct store_op *op)
{
    struct row *row = row_find_by_key(db, op->queue, op->task->key);
    if (!row)
        return STORE_NOT_FOUND;
    op->existing_id = row->public.record.id;
    row_free(row);
    return STORE_OK;
}
