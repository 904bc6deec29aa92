/* Writing bundles. A success takes its task out of one; any other change to a task first turns its
 * whole bundle into ordinary rows. */
#include "daemon/store/bundle.h"
#include "daemon/store/sql_backend.h"

/* Fewer are cheaper as rows, whose deletion needs no read. */
#define SMALLEST_BUNDLE 4

static size_t bundled_size(const struct task_record *task)
{
    return BUNDLE_BYTES_PER_MEMBER + task->payload_size;
}

static const struct store_row *first_of_run(const struct backend *db)
{
    const struct buffer *held = &db->inserts[TABLE_TASKS];
    return (const struct store_row *)(held->data + held->size) - db->run.count;
}

static void insert_bundle(struct backend *db, const struct store_row *first,
                          const struct bundle *bundle)
{
    const struct task_record *task = &first->record;
    struct packed_bundle packed;
    bundle_pack(bundle, &packed);
    sql_run(&db->sql,
            "INSERT OR FAIL INTO tasks (id, queue, state, rank, owner, submitted, priority,"
            " members, payload) VALUES (?, ?, 0, ?, ?, ?, ?, ?, ?)",
            VALUES(sql_int(bundle->id), sql_int(queue_of(first->queue)->id), sql_int(rank_of(task)),
                   sql_int(task->owner), sql_int(task->submitted_ms), sql_optional(task->priority),
                   sql_int(packed.mask), sql_bytes(packed.bytes, packed.size)));
}

void run_end(struct backend *db)
{
    if (db->run.count >= SMALLEST_BUNDLE) {
        const struct store_row *rows = first_of_run(db);
        struct store_row first = *rows;
        struct bundle bundle;
        for (bundle.count = 0; bundle.count < db->run.count; bundle.count++) {
            const struct task_record *task = &rows[bundle.count].record;
            bundle.id = task->id;
            bundle.members[bundle.count] =
                (struct bundle_member){task->id, blob_slice(task->payload)};
        }
        db->inserts[TABLE_TASKS].size -= bundle.count * sizeof *rows;
        /* SQLite fills its pages only if ids rise. */
        rows_insert_held(db, TABLE_TASKS);
        insert_bundle(db, &first, &bundle);
    }
    db->run = (struct run){0};
}

static bool extends_run(const struct backend *db, const struct store_row *row)
{
    if (db->run.count == 0)
        return false;
    const struct store_row *first = first_of_run(db);
    return row->queue == first->queue && bundle_shares(&first->record, &row->record) &&
           db->run.bytes + bundled_size(&row->record) <= BUNDLE_BYTES;
}

void run_note_append(struct backend *db, const struct store_row *row)
{
    const struct task_record *task = &row->record;
    bool is_newest = task->id > db->tally.highest_id;
    bool joins = is_newest && bundle_takes(task) && !has_separate_payload(task);
    if (!joins || !extends_run(db, row))
        run_end(db);
    if (!is_newest)
        bundle_break_up(db, task->id);
    db->run.count += joins;
    db->run.bytes += joins ? bundled_size(task) : 0;
}

void bundle_break_up(struct backend *db, uint64_t id)
{
    struct rows bundle = rows_query(
        db, "SELECT " ROW_COLUMNS " FROM tasks WHERE id = " BUNDLE_AT("?1"), VALUES(sql_int(id)));
    struct store_row *members = NULL;
    for (struct row *row; (row = rows_next(&bundle));) {
        LL_PREPEND(members, &row->public);
        push(&db->inserts[TABLE_TASKS], &row->public, sizeof row->public);
    }
    if (members)
        sql_run(&db->sql, "DELETE FROM tasks WHERE id = " BUNDLE_AT("?1"), VALUES(sql_int(id)));
    rows_insert_held(db, TABLE_TASKS);
    store_rows_free(members);
}

static size_t drop_members(struct bundle *bundle, uint64_t first, uint64_t last)
{
    size_t count = bundle->count;
    bundle->count = 0;
    for (size_t i = 0; i < count; i++)
        if (bundle->members[i].id < first || bundle->members[i].id > last)
            bundle->members[bundle->count++] = bundle->members[i];
    return count - bundle->count;
}

/* Looks at the first row from *next on, and moves *next past it. */
static size_t delete_from_next_row(struct backend *db, uint64_t *next, uint64_t last)
{
    uint64_t first = *next;
    sqlite3_stmt *query =
        sql_query(&db->sql, "SELECT id, members, payload FROM tasks WHERE id >= ? ORDER BY id",
                  VALUES(sql_int(first)));
    *next = UINT64_MAX;
    if (!sql_next(&db->sql, query))
        return 0;
    uint64_t id = sqlite3_column_int64(query, 0);
    int64_t mask = sqlite3_column_int64(query, 1);
    *next = id + 1;
    struct bundle bundle;
    struct packed_bundle rest;
    size_t dropped = 0;
    if (mask && bundle_unpack(&bundle, id, mask, sql_column_bytes(query, 2))) {
        dropped = drop_members(&bundle, first, last);
        bundle_pack(&bundle, &rest);
    }
    sqlite3_reset(query);
    if (dropped && bundle.count)
        sql_run(&db->sql, "UPDATE OR FAIL tasks SET members = ?, payload = ? WHERE id = ?",
                VALUES(sql_int(rest.mask), sql_bytes(rest.bytes, rest.size), sql_int(id)));
    else if (dropped)
        sql_run(&db->sql, "DELETE FROM tasks WHERE id = ?", VALUES(sql_int(id)));
    return dropped;
}

size_t bundles_delete(struct backend *db, uint64_t first, uint64_t last)
{
    size_t deleted = 0;
    for (uint64_t next = first; next <= last;)
        deleted += delete_from_next_row(db, &next, last);
    return deleted;
}
