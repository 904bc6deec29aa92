/* Bursts of small tasks share rows, which nobody outside the store can tell. */
#include "tests/unit/store/harness.h"

#define BURST 8

static struct task_record *tasks[BURST + 1]; /* by id */

static int64_t count_stored_rows(struct harness *h)
{
    return run_sql(h->path, "SELECT count(*) FROM tasks");
}

static void append_burst(struct harness *h)
{
    for (size_t id = 1; id <= BURST; id++) {
        tasks[id] = new_task(h, &"abcdefgh"[id]); /* The last is empty. */
        submit(h, task_op(h, STORE_APPEND, tasks[id]));
    }
    wait_until_idle(h);
    assert_int_equal(count_stored_rows(h), 1);
}

static void succeed(struct harness *h, uint64_t id)
{
    submit(h, settle_op(h, tasks[id], TASK_SUCCEEDED, "done", 700));
}

static struct store_row *fetch_from(struct harness *h, uint64_t id, bool reversed)
{
    struct store_op *op = fetch_op(h, 3);
    op->fetch.from_start = false;
    op->fetch.from.sequence = id;
    op->fetch.reversed = reversed;
    return run_ok(h, op)->rows;
}

static void members_are_read_singly_and_without_a_write(void **state)
{
    struct harness *h = *state;
    append_burst(h);
    reopen(h);
    assert_int_equal(h->queue->counts.ready, BURST);
    assert_int_equal(h->queue->counts.backlog_bytes, 28);
    for (size_t id = 1; id <= BURST; id++)
        assert_same_blob(look_up(h, id)->payload, tasks[id]->payload);
    assert_null(look_up(h, BURST + 1));
    assert_ids(fetch_from(h, 4, false), 4, 5, 6);
    assert_ids(fetch_from(h, 4, true), 4, 3, 2);
    assert_int_equal(count_stored_rows(h), 1);
}

static void successes_leave_in_any_order_and_the_last_takes_the_row(void **state)
{
    struct harness *h = *state;
    append_burst(h);
    for (const int *id = (const int[]){8, 1, 4, 5, 0}; *id; id++)
        succeed(h, *id);
    assert_ids(run_ok(h, fetch_op(h, 10))->rows, 2, 3, 6, 7);
    assert_int_equal(look_up(h, 8)->state, TASK_SUCCEEDED);
    assert_blob(look_up(h, 6)->payload, "gh");
    assert_int_equal(count_stored_rows(h), 1);
    for (const int *id = (const int[]){7, 2, 6, 3, 0}; *id; id++)
        succeed(h, *id);
    wait_until_idle(h);
    assert_int_equal(count_stored_rows(h), 0);
}

static void a_change_reaches_only_its_own_task(void **state)
{
    struct harness *h = *state;
    append_burst(h);
    run_ok(h, id_op(h, STORE_MARK_CANCELLING, 3));
    for (size_t id = 1; id <= BURST; id++) {
        assert_int_equal(look_up(h, id)->cancelling, id == 3);
        assert_same_blob(look_up(h, id)->payload, tasks[id]->payload);
    }
}

static void a_late_append_falls_into_place_among_the_members(void **state)
{
    struct harness *h = *state;
    struct task_record *late = NULL;
    for (size_t id = 1; id <= BURST; id++) {
        struct task_record *task = new_task(h, "x");
        if (id == 4)
            late = task;
        else
            submit(h, task_op(h, STORE_APPEND, task));
    }
    wait_until_idle(h);
    assert_int_equal(count_stored_rows(h), 1);
    append(h, late);
    append(h, late);
    assert_ids(run_ok(h, fetch_op(h, 10))->rows, 1, 2, 3, 4, 5, 6, 7, 8);
}

static void tasks_keep_what_they_differ_in(void **state)
{
    struct harness *h = *state;
    struct task_record *many[300];
    for (size_t i = 0; i < COUNT_OF(many); i++) {
        struct task_record *task = many[i] = new_task(h, "");
        blob_replace(&task->payload, pattern_blob(i < 150 ? i % 3 : i * 7 % 500, i));
        task->owner += i / 101;
        task->submitted_ms += (int64_t)(i / 127);
        task->priority = (int)(i / 113);
        submit(h, task_op(h, STORE_APPEND, task));
    }
    wait_until_idle(h);
    assert_in_range(count_stored_rows(h), 1, COUNT_OF(many) / 2);
    for (size_t i = 0; i < COUNT_OF(many); i++) {
        const struct task_record *stored = look_up(h, many[i]->id);
        assert_same_blob(stored->payload, many[i]->payload);
        assert_int_equal(stored->owner, many[i]->owner);
        assert_int_equal(stored->submitted_ms, many[i]->submitted_ms);
        assert_int_equal(stored->priority, many[i]->priority);
    }
}

static void assert_damage_fails_every_member(struct harness *h, const char *damage)
{
    append_burst(h);
    close_store(h);
    run_sql(h->path, damage);
    open_store(h);
    uint64_t sound = append(h, new_task(h, "sound"))->id;
    /* As if it had been in memory since before the damage. */
    run_ok(h, settle_op(h, tasks[2], TASK_SUCCEEDED, "done", 700));
    run_ok(h, fetch_op(h, 10));
    assert_ids(run_ok(h, fetch_op(h, 10))->rows, sound);
    assert_int_equal(h->queue->counts.failed, BURST - 1);
    assert_contains(blob_slice(look_up(h, BURST)->output).data, "unreadable");
}

static void a_bundle_cut_short_fails_every_member(void **state)
{
    assert_damage_fails_every_member(*state, "UPDATE tasks SET payload = substr(payload, 1, 20)");
}

static void a_bundle_with_spare_bytes_fails_every_member(void **state)
{
    assert_damage_fails_every_member(*state, "UPDATE tasks SET payload = zeroblob(5000)");
}

static void a_bundle_with_a_garbled_column_fails_every_member(void **state)
{
    assert_damage_fails_every_member(*state, "UPDATE tasks SET owner = 'someone'");
}

static void a_garbled_mask_reaches_no_other_task(void **state)
{
    struct harness *h = *state;
    uint64_t waiting = append(h, new_task(h, "waiting"))->id;
    struct task_record *done = append(h, new_task(h, "x"));
    run_ok(h, settle_op(h, done, TASK_SUCCEEDED, "done", 700));
    for (size_t i = 0; i < BURST; i++)
        submit(h, task_op(h, STORE_APPEND, new_task(h, "x")));
    wait_until_idle(h);
    close_store(h);
    run_sql(h->path, "UPDATE tasks SET members = 0xffff WHERE members IS NOT NULL");
    open_store(h);
    run_ok(h, fetch_op(h, 100));
    assert_ids(run_ok(h, fetch_op(h, 100))->rows, waiting);
    assert_int_equal(look_up(h, done->id)->state, TASK_SUCCEEDED);
    assert_int_equal(h->queue->counts.failed, BURST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(members_are_read_singly_and_without_a_write),
        STORE_TEST(successes_leave_in_any_order_and_the_last_takes_the_row),
        STORE_TEST(a_change_reaches_only_its_own_task),
        STORE_TEST(a_late_append_falls_into_place_among_the_members),
        STORE_TEST(tasks_keep_what_they_differ_in),
        STORE_TEST(a_bundle_cut_short_fails_every_member),
        STORE_TEST(a_bundle_with_spare_bytes_fails_every_member),
        STORE_TEST(a_bundle_with_a_garbled_column_fails_every_member),
        STORE_TEST(a_garbled_mask_reaches_no_other_task),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
