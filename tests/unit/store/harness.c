#include "tests/unit/store/harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <postgresql/libpq-fe.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/store/shim.h"

/* Holds whichever of these a function hands out. */
struct owned {
    struct task_record task;
    struct store_op op;
    struct blob *blob;
    struct owned *next;
};

static struct owned *own(struct harness *h)
{
    struct owned *owned = NEW(struct owned);
    LL_PREPEND(h->owned, owned);
    return owned;
}

static void run_in_postgres(const struct harness *h, const char *text)
{
    PGconn *connection = PQconnectdb(h->url);
    PGresult *result = PQexec(connection, text);
    assert_string_equal(PQerrorMessage(connection), "");
    PQclear(result);
    PQfinish(connection);
}

/* Quicker than a new schema for each test. */
#define EMPTY_THE_DATABASE                                                                         \
    "SET search_path = executord; DO $$ BEGIN IF to_regclass('tasks') IS NOT NULL THEN"            \
    " DELETE FROM tasks; DELETE FROM finished; DELETE FROM unique_keys; DELETE FROM counts;"       \
    " DELETE FROM notes; END IF; END $$"

int harness_setup(void **state)
{
    shim_reset();
    struct harness *h = *state = NEW(struct harness);
    h->folder = format_string("%s/store-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    assert_non_null(mkdtemp(h->folder));
    h->path = format_string("%s/tasks.db", h->folder);
    h->loop = loop_new();
    h->url = getenv("TEST_POSTGRES_URL");
    if (h->url)
        run_in_postgres(h, EMPTY_THE_DATABASE);
    open_store(h);
    return 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

int harness_teardown(void **state)
{
    struct harness *h = *state;
    close_store(h);
    shim_reset();
    loop_free(h->loop);
    struct owned *owned, *next;
    LL_FOREACH_SAFE(h->owned, owned, next) {
        task_record_clear(&owned->task);
        store_rows_free(owned->op.rows);
        if (owned->op.kind == STORE_SWEEP)
            store_rows_free(owned->op.sweep.overdue);
        blob_unref(owned->blob);
        free(owned);
    }
    int result = nftw(h->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(h->folder);
    free(h->path);
    free(h);
    return result;
}

const char *path_in(struct harness *h, const char *name)
{
    return (own(h)->blob = blob_printf("%s/%s", h->folder, name))->data;
}

struct blob *read_file(struct harness *h, const char *path)
{
    int fd = open(path, O_RDONLY);
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    struct blob *content = own(h)->blob = blob_new(NULL, status.st_size);
    assert_int_equal(read(fd, content->data, content->size), content->size);
    close(fd);
    return content;
}

void write_file(const char *path, long offset, const void *data, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(pwrite(fd, data, size, offset), size);
    close(fd);
}

const char *try_open(struct harness *h)
{
    struct buffer error = {0};
    struct lease_terms terms = {10 * MINUTE, .timer = -1};
    h->store = h->url ? store_open_shared(h->loop, h->url, "test", &terms, &error)
                      : store_open(h->loop, h->path, &error);
    if (h->store) {
        h->queue = store_queue(h->store, "mail");
        return NULL;
    }
    struct blob *message = own(h)->blob = text_blob(buffer_string(&error));
    buffer_free(&error);
    return message->data;
}

void open_store(struct harness *h)
{
    assert_string_equal(try_open(h) ?: "", "");
}

void close_store(struct harness *h)
{
    if (h->store)
        wait_until_idle(h);
    store_close(h->store);
    h->store = NULL;
}

void reopen(struct harness *h)
{
    close_store(h);
    open_store(h);
}

static int take_number(void *number, UNUSED int count, char **values, UNUSED char **names)
{
    *(int64_t *)number = values[0] ? strtoll(values[0], NULL, 10) : 0;
    return 0;
}

int64_t run_sql(const char *path, const char *text)
{
    sqlite3 *connection;
    int64_t number = 0;
    assert_int_equal(sqlite3_open(path, &connection), SQLITE_OK);
    sqlite3_busy_timeout(connection, 10000);
    if (sqlite3_exec(connection, text, take_number, &number, NULL) != SQLITE_OK)
        fail_msg("%s: %s", text, sqlite3_errmsg(connection));
    sqlite3_close(connection);
    return number;
}

struct blob *text_blob(const char *text)
{
    return text ? blob_new(text, strlen(text)) : NULL;
}

struct blob *pattern_blob(size_t size, uint64_t seed)
{
    struct blob *blob = blob_new(NULL, size);
    for (size_t i = 0; i < size; i++)
        blob->data[i] = (char)(seed * 31 + i % 251);
    return blob;
}

void assert_blob(const struct blob *blob, const char *text)
{
    assert_non_null(blob);
    assert_int_equal(blob_slice(blob).size, strlen(text));
    assert_string_equal(blob_slice(blob).data, text);
}

void assert_same_blob(const struct blob *a, const struct blob *b)
{
    assert_int_equal(a != NULL, b != NULL);
    assert_int_equal(blob_slice(a).size, blob_slice(b).size);
    assert_true(memcmp(blob_slice(a).data, blob_slice(b).data, blob_slice(a).size) == 0);
}

void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text ?: "(nothing)");
}

struct task_record *new_task(struct harness *h, const char *payload)
{
    struct task_record *task = &own(h)->task;
    *task = (struct task_record){
        .id = store_next_id(h->store),
        .owner = 1000,
        .submitted_ms = 500,
        .payload = payload ? text_blob(payload) : pattern_blob(LARGE_PAYLOAD, 1),
    };
    task->payload_size = task->payload->size;
    return task;
}

static void ignore(UNUSED struct store_op *op)
{
}

struct store_op *new_op(struct harness *h, enum store_op_kind kind)
{
    struct store_op *op = &own(h)->op;
    op->kind = kind;
    op->done = ignore;
    op->queue = h->queue;
    if (kind == STORE_APPEND)
        op->append.backlog = op->append.backlog_bytes = UINT64_MAX;
    return op;
}

struct store_op *id_op(struct harness *h, enum store_op_kind kind, uint64_t id)
{
    struct store_op *op = new_op(h, kind);
    op->id = id;
    return op;
}

struct store_op *task_op(struct harness *h, enum store_op_kind kind, const struct task_record *task)
{
    struct store_op *op = new_op(h, kind);
    op->task = task;
    return op;
}

struct store_op *settle_op(struct harness *h, const struct task_record *task, enum task_state state,
                           const char *output, int64_t time_ms)
{
    struct task_record *outcome = &own(h)->task;
    *outcome = *task;
    outcome->state = state;
    outcome->attempts++;
    outcome->started_ms = 600;
    *(state == TASK_DELAYED ? &outcome->due_ms : &outcome->finished_ms) = time_ms;
    outcome->payload = NULL;
    outcome->output = text_blob(output);
    blob_ref(outcome->key);
    blob_ref(outcome->unique);
    struct store_op *op = task_op(h, STORE_SETTLE, outcome);
    op->settle.was_ready = task->state == TASK_QUEUED;
    return op;
}

struct store_op *fetch_op(struct harness *h, uint32_t count)
{
    static const struct store_ids none;
    struct store_op *op = new_op(h, STORE_FETCH);
    op->fetch.keep_only = &none;
    op->fetch.from_start = true;
    op->fetch.count = count;
    op->fetch.bytes = UINT64_MAX;
    return op;
}

struct store_op *sweep_op(struct harness *h, int64_t now_ms, int64_t keep_ms, uint64_t keep_bytes)
{
    struct store_op *op = new_op(h, STORE_SWEEP);
    op->sweep.now_ms = now_ms;
    op->sweep.keep_ms = keep_ms;
    op->sweep.keep_bytes = keep_bytes;
    return op;
}

struct store_op *submit(struct harness *h, struct store_op *op)
{
    store_submit(h->store, op);
    return op;
}

void wait_until_idle(struct harness *h)
{
    while (!store_idle(h->store))
        loop_turn(h->loop);
}

struct store_op *run(struct harness *h, struct store_op *op)
{
    submit(h, op);
    wait_until_idle(h);
    return op;
}

struct store_op *run_ok(struct harness *h, struct store_op *op)
{
    assert_int_equal(run(h, op)->status, STORE_OK);
    return op;
}

struct task_record *append(struct harness *h, struct task_record *task)
{
    run_ok(h, task_op(h, STORE_APPEND, task));
    return task;
}

const struct task_record *look_up(struct harness *h, uint64_t id)
{
    struct store_op *op = id_op(h, STORE_LOOKUP, id);
    op->queue = NULL;
    op->lookup.with_payload = true;
    if (run(h, op)->status == STORE_NOT_FOUND)
        return NULL;
    assert_int_equal(op->status, STORE_OK);
    return &op->rows->record;
}

static void tick(UNUSED struct timer *timer)
{
}

void wait_for(struct harness *h, bool (*condition)(struct harness *h))
{
    int64_t end_ns = clock_now_ns() + 30 * SECOND;
    struct timer timer = {.fire = tick};
    while (!condition(h)) {
        assert_true(clock_now_ns() < end_ns);
        timer_set(h->loop, &timer, clock_now_ns() + 5 * MILLISECOND);
        loop_turn(h->loop);
        timer_set(h->loop, &timer, NEVER);
    }
}

size_t count_rows(const struct store_row *rows)
{
    size_t count = 0;
    for (; rows; rows = rows->next)
        count++;
    return count;
}

void assert_id_list(const struct store_row *rows, const uint64_t *ids)
{
    for (; rows && *ids; rows = rows->next, ids++)
        assert_int_equal(rows->record.id, *ids);
    assert_null(rows);
    assert_int_equal(*ids, 0);
}

unsigned choose_seed(void)
{
    const char *given = getenv("TEST_SEED");
    unsigned seed = given ? strtoul(given, NULL, 10) : 1;
    print_message("TEST_SEED=%u\n", seed);
    return seed;
}
