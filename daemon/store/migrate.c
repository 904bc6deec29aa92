#include "daemon/store/migrate.h"

#include <limits.h>
#include <unistd.h>

#include "daemon/store/postgres/link.h"
#include "daemon/store/sql_backend.h"

#define PAGE_ROWS 1000
#define PAGE_BYTES (8 * MIB)

struct migration {
    struct backend *source;
    struct backend_contents contents;
    struct link link;
    FILE *mapping;
    char *fingerprint;
    uint64_t id_offset, through;
    uint64_t tasks, copied, taken_keys;

    struct store_row page[PAGE_ROWS];
    size_t rows, bytes;
};

static bool goes_well(const struct migration *migration)
{
    return !migration->source->sql.failure && !migration->link.failure;
}

/* Each start of a daemon on the file reserves more ids, and so changes its fingerprint. */
static void begin(struct migration *migration)
{
    struct sql *sql = &migration->source->sql;
    uint64_t highest_id = migration->contents.meta.reserved_ids;
    int64_t mixed =
        sql_number(sql,
                   "SELECT sum((id * 31 + submitted) % 1000000007) FROM (SELECT id,"
                   " submitted FROM tasks UNION ALL SELECT id, submitted FROM finished)",
                   NULL);
    if (sql->failure)
        return;
    migration->fingerprint = format_string("%ju:%jd", (uintmax_t)highest_id, (intmax_t)mixed);
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct blob *origin = blob_printf("%s:%s", host, migration->source->path);
    struct parameters parameters = {0};
    put_text(&parameters, migration->fingerprint);
    put_blob(&parameters, origin);
    put_limit(&parameters, highest_id);
    struct fields import = link_ask(
        &migration->link, "SELECT id_offset, through FROM begin_import($1, $2, $3)", &parameters);
    migration->id_offset = next_number(&import);
    migration->through = next_number(&import);
    blob_unref(origin);
}

/* Takes over the record, and gives it its new id and the database's clock. Returns whether the page
 * is full. */
static bool add_to_page(struct migration *migration, struct store_row row)
{
    struct task_record *task = &row.record;
    int64_t *const times[] = {&task->submitted_ms, &task->due_ms, &task->deadline_ms,
                              &task->started_ms, &task->finished_ms};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        *times[i] -= *times[i] ? migration->contents.meta.wall_offset_ms : 0;
    task->id += migration->id_offset;
    migration->page[migration->rows++] = row;
    migration->bytes += blob_slice(task->payload).size + blob_slice(task->output).size +
                        blob_slice(task->key).size + blob_slice(task->unique).size;
    return migration->rows == PAGE_ROWS || migration->bytes >= PAGE_BYTES;
}

static int64_t send_page(struct migration *migration, const char *text,
                         struct parameters *parameters)
{
    put_tasks(parameters, migration->link.task_type, migration->page, migration->rows);
    if (migration->source->sql.failure) /* Its last row may be only half read. */
        link_close(&migration->link);
    struct fields answer = link_ask(&migration->link, text, parameters);
    while (migration->rows > 0)
        task_record_clear(&migration->page[--migration->rows].record);
    migration->bytes = 0;
    return next_number(&answer);
}

static void send_keys(struct migration *migration)
{
    struct parameters parameters = {0};
    migration->taken_keys += send_page(migration, "SELECT import_unique_keys($1)", &parameters);
}

static void copy_unique_keys(struct migration *migration)
{
    struct backend *source = migration->source;
    sqlite3_stmt *query = sql_query(
        &source->sql,
        "SELECT queue, id, finished, key, digest FROM kept_keys"
        " JOIN unique_keys USING (queue, key, id) UNION ALL"
        " SELECT queue, id, NULL, key, digest FROM unique_keys WHERE id IN (SELECT id FROM tasks)",
        NULL);
    while (goes_well(migration) && sql_next(&source->sql, query)) {
        int64_t queue_id = sqlite3_column_int64(query, 0);
        struct queue *queue;
        HASH_FIND(hh, source->queues_by_id, &queue_id, sizeof queue_id, queue);
        if (!queue)
            continue;
        struct task_record key = {.id = sqlite3_column_int64(query, 1),
                                  .finished_ms = sqlite3_column_int64(query, 2),
                                  .unique = sql_column_blob(query, 3),
                                  .payload = sql_column_blob(query, 4)};
        if (add_to_page(migration, (struct store_row){key, &queue->public, NULL}))
            send_keys(migration);
    }
    sqlite3_reset(query);
    send_keys(migration);
}

static void copy_operators_notes(struct migration *migration)
{
    for (struct note *note = migration->contents.notes; note; note = note->next) {
        struct parameters parameters = {0};
        put_text(&parameters, note->name);
        put_blob(&parameters, note->value);
        link_send(&migration->link, "SELECT import_note($1, $2)", &parameters);
    }
    link_commit(&migration->link);
}

static void send_tasks(struct migration *migration)
{
    struct parameters parameters = {0};
    migration->copied += migration->rows;
    put_text(&parameters, migration->fingerprint);
    send_page(migration, "SELECT import_tasks($1, $2)", &parameters);
}

static void copy_task(struct migration *migration, struct row *row)
{
    struct task_record *task = &row->public.record;
    row_load_output(migration->source, row);
    if (!row_load_payload(migration->source, row) && !task_state_is_final(task->state)) {
        task->state = TASK_FAILED;
        task->behind_key = false;
        blob_replace(&task->output, blob_printf(UNREADABLE_RECORD));
    }
    bool full = add_to_page(migration, row->public);
    *task = (struct task_record){0};
    if (full)
        send_tasks(migration);
}

/* Merges the tables by id. SQL cannot, since finished tasks may lie among a bundle's members. */
static struct row *take_lowest(struct rows tables[TABLES], struct row *next[TABLES])
{
    struct row *task = next[TABLE_TASKS], *finished = next[TABLE_FINISHED];
    bool task_first = task && (!finished || task->public.record.id < finished->public.record.id);
    enum table table = task_first ? TABLE_TASKS : TABLE_FINISHED;
    struct row *row = next[table];
    if (row)
        next[table] = rows_next(&tables[table]);
    return row;
}

static void copy_tasks(struct migration *migration)
{
    struct rows tables[TABLES] = {
        rows_query(migration->source, "SELECT " ROW_COLUMNS " FROM tasks ORDER BY id", NULL),
        rows_query(migration->source, "SELECT " ROW_COLUMNS " FROM finished ORDER BY id", NULL)};
    struct row *next[TABLES] = {rows_next(&tables[0]), rows_next(&tables[1])};
    for (struct row *row; goes_well(migration) && (row = take_lowest(tables, next));
         row_free(row)) {
        uintmax_t id = row->public.record.id, new_id = id + migration->id_offset;
        migration->tasks++;
        if (new_id != id)
            fprintf(migration->mapping, "%ju %ju\n", id, new_id);
        if (new_id > migration->through)
            copy_task(migration, row);
    }
    for (size_t table = 0; table < TABLES; table++) {
        row_free(next[table]);
        rows_end(&tables[table]);
    }
    send_tasks(migration);
}

static void report(const struct migration *migration)
{
    log_info("all %ju tasks are in PostgreSQL, %ju of them from this run",
             (uintmax_t)migration->tasks, (uintmax_t)migration->copied);
    if (migration->id_offset)
        log_info("the database was not empty, so each id has gone up by %ju",
                 (uintmax_t)migration->id_offset);
    else
        log_info("they have kept their ids");
    if (migration->taken_keys)
        log_warning("%ju UNIQUE keys belonged to other tasks there, and still do",
                    (uintmax_t)migration->taken_keys);
}

static bool migrate(struct migration *migration, struct buffer *error)
{
    if (link_connect_and_migrate(&migration->link))
        begin(migration);
    /* Before any task, which a host may start as soon as it is there. */
    if (goes_well(migration) && migration->through == 0) {
        copy_operators_notes(migration);
        copy_unique_keys(migration);
    }
    if (goes_well(migration))
        copy_tasks(migration);
    if (goes_well(migration))
        report(migration);
    else
        buffer_printf(error, "cannot migrate %s: %s", migration->source->path,
                      migration->link.failure ?: migration->source->sql.message);
    return goes_well(migration);
}

bool store_migrate(const char *path, const char *url, FILE *mapping, struct buffer *error)
{
    struct migration *migration = NEW(struct migration);
    migration->mapping = mapping;
    migration->link = (struct link){.url = url, .patience_ns = 5 * MINUTE};
    struct opened_backend source = sqlite_open(path, &migration->contents, error);
    migration->source = source.self;
    bool done = source.self && migrate(migration, error);
    if (source.self)
        source.functions->close(source.self);
    backend_contents_free(&migration->contents, source.functions);
    link_close(&migration->link);
    free(migration->fingerprint);
    free(migration);
    return done;
}
