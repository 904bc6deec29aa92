/* Work must not grow with the backlog, nor the files with time. */
#include <sys/stat.h>

#include "tests/unit/store/harness.h"
#include "tests/unit/store/shim.h"

#define MANY 6000
/* Walking over MANY rows takes several times this. */
#define FEW_STEPS 4000

static size_t size_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_size;
}

static struct store_op *run_cheaply(struct harness *h, struct store_op *op)
{
    long before = shim_steps();
    run(h, op);
    assert_in_range(shim_steps() - before, 0, FEW_STEPS);
    return op;
}

static struct task_record *queue_up(struct harness *h, struct task_record *task)
{
    submit(h, task_op(h, STORE_APPEND, task));
    return task;
}

static struct task_record *keyed_task(struct harness *h)
{
    struct task_record *task = new_task(h, "keyed");
    task->key = text_blob("key");
    return task;
}

static void operations_do_not_walk_the_backlog(void **state)
{
    struct harness *h = *state;
    struct task_record *head = queue_up(h, keyed_task(h)), *middle = head;
    for (int i = 0; i < MANY; i++) {
        queue_up(h, keyed_task(h));
        struct task_record *ready = queue_up(h, new_task(h, "ready"));
        ready->deadline_ms = FUTURE_MS;
        middle = i == MANY / 2 ? ready : middle;
        struct task_record *done = queue_up(h, new_task(h, "done"));
        done->unique = blob_printf("%d", i);
        submit(h, settle_op(h, done, TASK_SUCCEEDED, "", 1000 + i));
    }
    wait_until_idle(h);

    for (int reversed = 0; reversed < 2; reversed++) {
        struct store_op *fetch = fetch_op(h, 1);
        fetch->fetch.reversed = reversed;
        assert_true(run_cheaply(h, fetch)->fetch.more);
        fetch = fetch_op(h, 1);
        fetch->fetch.reversed = reversed;
        fetch->fetch.from_start = false;
        fetch->fetch.from.sequence = middle->id;
        assert_ids(run_cheaply(h, fetch)->rows, middle->id);
    }
    for (int i = 0; i < 3; i++) {
        struct store_op *list = new_op(h, STORE_LIST);
        list->list.state = i == 2 ? TASK_SUCCEEDED : TASK_QUEUED;
        list->list.cursor = (struct store_cursor){i % 2, i == 2 ? 1000 + MANY / 2 : 0, middle->id};
        list->list.count = 5;
        assert_int_equal(count_rows(run_cheaply(h, list)->rows), 5);
    }
    assert_true(run_cheaply(h, task_op(h, STORE_APPEND, keyed_task(h)))->append.behind_key);
    assert_non_null(run_cheaply(h, settle_op(h, head, TASK_SUCCEEDED, "", FUTURE_MS))->rows);
    assert_int_equal(run_cheaply(h, id_op(h, STORE_REMOVE, middle->id))->status, STORE_OK);
    assert_int_equal(run_cheaply(h, sweep_op(h, 1010, 10, UINT64_MAX))->sweep.next_ms, 1011);
}

static void a_sweep_takes_a_share_at_a_time(void **state)
{
    struct harness *h = *state;
    for (int i = 0; i < MANY / 2; i++) {
        struct task_record *task = queue_up(h, new_task(h, "due"));
        task->state = TASK_DELAYED;
        task->due_ms = FUTURE_MS;
    }
    size_t released = 0;
    for (int64_t next_ms = FUTURE_MS; next_ms != NEVER;) {
        assert_int_equal(next_ms, FUTURE_MS);
        struct store_op *sweep = run_ok(h, sweep_op(h, FUTURE_MS, 0, 0));
        assert_in_range(count_rows(sweep->rows), 1, 1024);
        released += count_rows(sweep->rows);
        next_ms = sweep->sweep.next_ms;
    }
    assert_int_equal(released, MANY / 2);
}

static void disk_use_levels_off(void **state)
{
    struct harness *h = *state;
    struct task_record *task = NULL;
    for (int round = 0; round < 60; round++) {
        for (int i = 0; i < 20; i++) {
            task = queue_up(h, new_task(h, NULL));
            submit(h, settle_op(h, task, TASK_CANCELLED, NULL, round + 1));
        }
        run_ok(h, sweep_op(h, round + 1, NEVER, MIB));
        assert_true(h->queue->counts.kept_bytes <= MIB);
        assert_true(size_of(h->path) < 3 * MIB);
        assert_true(size_of(path_in(h, "tasks.db-wal")) < 10 * MIB);
    }
    assert_true(h->queue->counts.kept_bytes > MIB - 2 * LARGE_PAYLOAD);
    assert_null(look_up(h, 1));
    assert_non_null(look_up(h, task->id));
}

/* If it shrinks on the way, up to 4 MiB and a quarter of the file may be left free in the end. */
static bool has_shrunk(struct harness *h)
{
    return size_of(h->path) < 6 * MIB;
}

static void the_file_shrinks_after_a_backlog_drains(void **state)
{
    struct harness *h = *state;
    struct task_record *tasks[1000];
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        tasks[i] = queue_up(h, new_task(h, NULL));
    reopen(h);
    assert_true(size_of(h->path) > 19 * MIB);
    for (size_t i = 0; i + 1 < COUNT_OF(tasks); i++)
        submit(h, settle_op(h, tasks[i], TASK_SUCCEEDED, "", 700));
    wait_for(h, has_shrunk);
    assert_same_blob(run_ok(h, fetch_op(h, 1))->rows->record.payload, tasks[0]->payload);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(operations_do_not_walk_the_backlog),
        STORE_TEST(a_sweep_takes_a_share_at_a_time),
        STORE_TEST(disk_use_levels_off),
        STORE_TEST(the_file_shrinks_after_a_backlog_drains),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
