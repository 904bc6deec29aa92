/* Refusals, damage, migrations and backups. Runs from the top of the source tree. */
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/sql_format.h"
#include "tests/unit/store/harness.h"
#include "tests/unit/store/shim.h"

#define PAGE 4096L

static unsigned mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & 0777;
}

static void assert_refused(struct harness *h, const char *reason)
{
    struct blob *before = read_file(h, h->path);
    const char *error = try_open(h);
    assert_contains(error, reason);
    assert_contains(error, h->path);
    assert_same_blob(read_file(h, h->path), before);
}

static void replace_file(const char *path, struct slice content)
{
    unlink(path);
    write_file(path, 0, content.data, content.size);
}

static void wreck_page(struct harness *h, int64_t page)
{
    char junk[PAGE];
    memset(junk, 0xa5, sizeof junk);
    write_file(h->path, (page - 1) * PAGE, junk, sizeof junk);
}

static void wreck_root(struct harness *h, const char *name)
{
    char *query = format_string("SELECT rootpage FROM sqlite_schema WHERE name = '%s'", name);
    wreck_page(h, run_sql(h->path, query));
    free(query);
}

static void the_files_are_private(void **state)
{
    struct harness *h = *state;
    assert_int_equal(mode_of(h->path), 0600);
    assert_int_equal(mode_of(path_in(h, "tasks.db-wal")), 0600);
    assert_int_equal(mode_of(path_in(h, "tasks.db-shm")), 0600);
}

static void other_files_are_refused(void **state)
{
    struct harness *h = *state;
    close_store(h);
    const char *contents[] = {"\n", "executors:\n  mail: {type: io}\n"};
    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        replace_file(h->path, slice_of(contents[i]));
        assert_refused(h, "not an executord database");
    }
    unlink(h->path);
    run_sql(h->path, "PRAGMA journal_mode = WAL; PRAGMA user_version = 1; CREATE TABLE t (x)");
    assert_refused(h, "not an executord database");
    assert_int_equal(access(path_in(h, "tasks.db-wal"), F_OK), -1);

    free(h->path);
    h->path = format_string("%s/missing/tasks.db", h->folder);
    assert_contains(try_open(h), "No such file or directory");
}

static void a_newer_database_is_refused_with_its_log_intact(void **state)
{
    struct harness *h = *state;
    close_store(h);
    struct sql newer = {0};
    sql_open(&newer, h->path, SQLITE_OPEN_READWRITE, NULL);
    sqlite3_db_config(newer.connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sql_script(&newer, "PRAGMA user_version = 999");
    sql_close(&newer);
    struct blob *log = read_file(h, path_in(h, "tasks.db-wal"));
    assert_refused(h, "newer executord (format 999");
    assert_int_equal(truncate(h->path, 0), 0);
    assert_refused(h, "damaged");
    assert_same_blob(read_file(h, path_in(h, "tasks.db-wal")), log);
}

static void a_damaged_database_is_refused(void **state)
{
    struct harness *h = *state;
    append(h, new_task(h, NULL));
    close_store(h);
    struct blob *whole = read_file(h, h->path);
    replace_file(h->path, (struct slice){whole->data, whole->size / 2});
    assert_refused(h, "damaged");

    replace_file(h->path, blob_slice(whole));
    wreck_root(h, "finished");
    assert_refused(h, "damaged");

    replace_file(h->path, blob_slice(whole));
    run_sql(h->path, "DELETE FROM meta");
    assert_refused(h, "damaged");
}

static void assert_failed_as_unreadable(struct harness *h, uint64_t id)
{
    const struct task_record *task = look_up(h, id);
    assert_int_equal(task->state, TASK_FAILED);
    assert_contains(blob_slice(task->output).data, "unreadable");
}

static void unreadable_rows_fail_alone(void **state)
{
    struct harness *h = *state;
    for (int id = 1; id <= 7; id++)
        append(h, new_task(h, id == 3 ? NULL : "fine"));
    close_store(h);
    run_sql(h->path, "UPDATE tasks SET attempts = 'many' WHERE id = 2; DELETE FROM payloads;"
                     "UPDATE tasks SET payload = x'00' WHERE id = 4;"
                     "UPDATE tasks SET rank = 'first' WHERE id = 6");
    open_store(h);
    const struct store_row *rows = run_ok(h, fetch_op(h, 3))->rows;
    assert_ids(rows, 1, 5, 7, 6, 4, 3, 2);
    assert_int_equal(rows->next->next->next->record.state, TASK_FAILED);
    assert_ids(run_ok(h, fetch_op(h, 10))->rows, 1, 5, 7);
    assert_int_equal(h->queue->counts.failed, 4);
    for (const uint64_t *id = (const uint64_t[]){2, 3, 4, 6, 0}; *id; id++) {
        assert_failed_as_unreadable(h, *id);
        run_ok(h, id_op(h, STORE_REMOVE, *id));
    }
    assert_int_equal(h->queue->counts.backlog_bytes, 3 * strlen("fine"));
}

/* Only a file too large to be read through at opening can get this far. */
static void damage_in_a_large_file_fails_only_what_meets_it(void **state)
{
    struct harness *h = *state;
    for (int id = 1; id <= 3; id++)
        append(h, new_task(h, id == 2 ? NULL : "fine"));
    close_store(h);
    run_sql(h->path, "CREATE TABLE ballast AS SELECT zeroblob(34000000)");
    wreck_page(
        h, run_sql(
               h->path,
               "SELECT min(pageno) FROM dbstat WHERE name = 'payloads' AND pagetype = 'overflow'"));
    wreck_root(h, "tasks_by_key");
    open_store(h);
    struct task_record *keyed = new_task(h, "keyed");
    keyed->key = text_blob("key");
    struct store_op *unlucky = submit(h, task_op(h, STORE_APPEND, keyed));
    struct task_record *added = append(h, new_task(h, "new"));
    assert_int_equal(unlucky->status, STORE_ERROR);
    assert_ids(run_ok(h, fetch_op(h, 10))->rows, 1, 3, added->id, 2);
    assert_failed_as_unreadable(h, 2);

    close_store(h);
    wreck_root(h, "finished");
    assert_refused(h, "damaged");
}

static int migrate_with(struct harness *h, const char *migration)
{
    const char *migrations[16] = {0};
    size_t count = 0;
    for (; sql_migrations[count]; count++)
        migrations[count] = sql_migrations[count];
    migrations[count] = migration;
    struct sql sql = {0};
    format_open(&sql, h->path, migrations);
    int failure = sql.failure;
    sql_close(&sql);
    return failure;
}

static void a_migration_takes_a_copy_and_is_all_or_nothing(void **state)
{
    struct harness *h = *state;
    append(h, new_task(h, "old"));
    close_store(h);
    int64_t format = run_sql(h->path, "PRAGMA user_version");
    assert_int_not_equal(migrate_with(h, "DELETE FROM tasks; nonsense"), 0);
    assert_int_equal(run_sql(h->path, "SELECT count(*) FROM tasks"), 1);
    assert_int_equal(migrate_with(h, "DELETE FROM tasks"), 0);
    assert_int_equal(run_sql(h->path, "SELECT count(*) FROM tasks"), 0);
    assert_int_equal(run_sql(h->path, "PRAGMA user_version"), format + 1);

    char *copy = format_string("%s.format-%d.2", h->path, (int)format);
    assert_int_equal(mode_of(copy), 0600);
    free(h->path);
    h->path = copy;
    open_store(h);
    assert_blob(look_up(h, 1)->payload, "old");
}

static void count_note(void *seen, const char *name, struct slice value)
{
    assert_string_equal(name, "example");
    assert_int_equal(value.size, 2);
    ++*(int *)seen;
}

/* tests/fixtures/README.md lists what each fixture holds. */
static void check_fixture(struct harness *h)
{
    assert_int_equal(h->queue->counts.ready, 2);
    assert_int_equal(h->queue->counts.held_keys, 1);
    assert_int_equal(h->queue->counts.kept, 2);
    assert_true(store_next_id(h->store) > 10000000);
    int notes = 0;
    store_each_note(h->store, count_note, &notes);
    assert_int_equal(notes, 1);

    const struct store_row *ready = run_ok(h, fetch_op(h, 10))->rows;
    assert_ids(ready, 7, 1);
    assert_same_blob(ready->record.payload, new_task(h, NULL)->payload);
    assert_blob(look_up(h, 3)->output, "refused");
    assert_blob(look_up(h, 5)->output, "receipt");
    assert_blob(look_up(h, 6)->payload, "cancelled");
    assert_ids(run_ok(h, sweep_op(h, FUTURE_MS, NEVER, UINT64_MAX))->rows, 2);
    assert_ids(run_ok(h, id_op(h, STORE_REMOVE, 3))->rows, 4);
    struct task_record *repeat = new_task(h, "paid");
    repeat->unique = text_blob("order-1");
    assert_int_equal(run(h, task_op(h, STORE_APPEND, repeat))->status, STORE_DUPLICATE);

    h->queue = store_queue(h->store, "burst");
    assert_int_equal(h->queue->counts.ready, 3);
    assert_ids(run_ok(h, fetch_op(h, 10))->rows, 8, 10, 11);
    assert_blob(look_up(h, 10)->payload, "three");
}

static void every_format_has_a_fixture_that_opens(void **state)
{
    struct harness *h = *state;
    for (int format = 1; sql_migrations[format - 1]; format++) {
        close_store(h);
        char *fixture = format_string("tests/fixtures/format-%d.db", format);
        replace_file(h->path, blob_slice(read_file(h, fixture)));
        free(fixture);
        assert_int_equal(run_sql(h->path, "PRAGMA user_version"), format);
        open_store(h);
        check_fixture(h);
    }
}

static void note_backup(void *context, const char *error)
{
    blob_replace(context, text_blob(error ?: "done"));
}

static void a_backup_is_taken_while_writes_go_on(void **state)
{
    struct harness *h = *state;
    for (int i = 0; i < 100; i++)
        append(h, new_task(h, NULL));
    const char *copy = path_in(h, "copy.db");
    struct blob *outcome = NULL;
    store_backup(h->store, copy, note_backup, &outcome);
    assert_false(store_idle(h->store));
    while (!outcome) {
        submit(h, task_op(h, STORE_APPEND, new_task(h, "meanwhile")));
        loop_turn(h->loop);
    }
    assert_blob(outcome, "done");
    blob_unref(outcome);
    assert_int_equal(mode_of(copy), 0600);

    close_store(h);
    replace_file(h->path, blob_slice(read_file(h, copy)));
    open_store(h);
    assert_true(h->queue->counts.ready >= 100);
    assert_int_equal(count_rows(run_ok(h, fetch_op(h, UINT32_MAX))->rows), h->queue->counts.ready);
}

static void assert_backup_fails(struct harness *h, const char *path, const char *reason)
{
    struct blob *outcome = NULL;
    store_backup(h->store, path, note_backup, &outcome);
    wait_until_idle(h);
    assert_contains(blob_slice(outcome).data, reason);
    blob_unref(outcome);
}

static void a_backup_that_fails_leaves_nothing_behind(void **state)
{
    struct harness *h = *state;
    assert_backup_fails(h, h->path, "exists already");
    assert_backup_fails(h, path_in(h, "missing/copy.db"), "No such file or directory");
    shim_set_fault(SHIM_FULL, 3);
    assert_backup_fails(h, path_in(h, "copy.db"), "full");
    glob_t found;
    assert_int_equal(glob(path_in(h, "copy*"), 0, NULL, &found), GLOB_NOMATCH);
}

int main(void)
{
    umask(0);
    const struct CMUnitTest tests[] = {
        STORE_TEST(the_files_are_private),
        STORE_TEST(other_files_are_refused),
        STORE_TEST(a_newer_database_is_refused_with_its_log_intact),
        STORE_TEST(a_damaged_database_is_refused),
        STORE_TEST(unreadable_rows_fail_alone),
        STORE_TEST(damage_in_a_large_file_fails_only_what_meets_it),
        STORE_TEST(a_migration_takes_a_copy_and_is_all_or_nothing),
        STORE_TEST(every_format_has_a_fixture_that_opens),
        STORE_TEST(a_backup_is_taken_while_writes_go_on),
        STORE_TEST(a_backup_that_fails_leaves_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
