#include "daemon/store/lease.h"
#include "tests/unit/store/harness.h"
#include "tests/unit/store/shim.h"

static struct task_record *with_key(struct task_record *task, const char *key)
{
    task->key = text_blob(key);
    return task;
}

static struct task_record *with_unique(struct task_record *task, const char *key)
{
    task->unique = text_blob(key);
    return task;
}

static struct task_record *delayed(struct task_record *task, int64_t due_ms)
{
    task->state = TASK_DELAYED;
    task->due_ms = due_ms;
    return task;
}

static void every_field_survives_a_restart(void **state)
{
    struct harness *h = *state;
    struct task_record *task = delayed(with_unique(new_task(h, NULL), "u'; --"), FUTURE_MS);
    task->key = blob_new("a\0b", 3);
    task->priority = INT32_MIN;
    task->deadline_ms = FUTURE_MS + 1;
    task->owner = 4000000000;
    append(h, task);
    struct task_record *empty = append(h, new_task(h, ""));
    run_ok(h, id_op(h, STORE_MARK_CANCELLING, task->id));
    reopen(h);

    const struct task_record *found = look_up(h, task->id);
    assert_int_equal(found->state, TASK_DELAYED);
    assert_true(found->cancelling);
    assert_int_equal(found->priority, task->priority);
    assert_int_equal(found->owner, task->owner);
    assert_int_equal(found->submitted_ms, task->submitted_ms);
    assert_int_equal(found->due_ms, task->due_ms);
    assert_int_equal(found->deadline_ms, task->deadline_ms);
    assert_int_equal(found->payload_size, LARGE_PAYLOAD);
    assert_same_blob(found->payload, task->payload);
    assert_same_blob(found->key, task->key);
    assert_same_blob(found->unique, task->unique);
    assert_null(found->output);
    assert_blob(look_up(h, empty->id)->payload, "");

    const struct store_row *row = run_ok(h, id_op(h, STORE_LOOKUP, empty->id))->rows;
    assert_null(row->record.payload);
    assert_ptr_equal(row->queue, h->queue);
    assert_int_equal(run(h, id_op(h, STORE_MARK_CANCELLING, 999))->status, STORE_NOT_FOUND);
}

static void only_success_drops_the_payload(void **state)
{
    struct harness *h = *state;
    for (int large = 0; large < 2; large++) {
        for (enum task_state end = TASK_FAILED; end < TASK_STATES; end++) {
            struct task_record *task = append(h, new_task(h, large ? NULL : "small"));
            run_ok(h, settle_op(h, task, end, "output", 700));
            const struct task_record *found = look_up(h, task->id);
            assert_int_equal(found->state, end);
            assert_int_equal(found->attempts, 1);
            assert_int_equal(found->started_ms, 600);
            assert_int_equal(found->finished_ms, 700);
            assert_int_equal(found->payload_size, task->payload_size);
            assert_blob(found->output, "output");
            assert_same_blob(found->payload, end == TASK_SUCCEEDED ? NULL : task->payload);
            run_ok(h, id_op(h, STORE_REMOVE, task->id));
            assert_null(look_up(h, task->id));
        }
    }
    assert_memory_equal(&h->queue->counts, &(struct store_counts){0}, sizeof h->queue->counts);
    if (!h->url)
        assert_int_equal(run_sql(h->path, "SELECT count(*) FROM payloads"), 0);
}

static void writes_can_be_repeated(void **state)
{
    struct harness *h = *state;
    struct task_record *task = append(h, append(h, with_unique(new_task(h, NULL), "once")));
    assert_int_equal(h->queue->counts.ready, 1);
    struct store_op *first = submit(h, settle_op(h, task, TASK_SUCCEEDED, "done", 700));
    struct store_op *page = submit(h, fetch_op(h, 1));
    run_ok(h, settle_op(h, task, TASK_SUCCEEDED, "done", 700));
    assert_int_equal(first->status, STORE_OK);
    assert_null(page->rows);
    run_ok(h, first);
    append(h, task);
    assert_int_equal(run(h, settle_op(h, task, TASK_EXPIRED, NULL, 800))->status, STORE_NOT_FOUND);
    assert_int_equal(look_up(h, task->id)->state, TASK_SUCCEEDED);
    assert_int_equal(h->queue->counts.ready, 0);
    assert_int_equal(h->queue->counts.kept, 1);
    assert_null(store_trouble(h->store));
}

static void the_backlog_is_limited_by_count_and_bytes(void **state)
{
    struct harness *h = *state;
    run_ok(h, settle_op(h, append(h, new_task(h, "1234")), TASK_FAILED, "no", 700));
    const char *payloads[] = {"12", "12345", "1234", ""};
    enum store_status expected[] = {STORE_OK, STORE_BACKLOG_BYTES_FULL, STORE_OK,
                                    STORE_BACKLOG_FULL};
    struct store_op *ops[COUNT_OF(payloads)];
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        ops[i] = task_op(h, STORE_APPEND, new_task(h, payloads[i]));
        ops[i]->append.backlog = 2;
        ops[i]->append.backlog_bytes = 10;
        submit(h, ops[i]);
    }
    wait_until_idle(h);
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        assert_int_equal(ops[i]->status, expected[i]);
}

static void a_key_passes_from_task_to_task(void **state)
{
    struct harness *h = *state;
    struct task_record *first = append(h, with_key(new_task(h, "1"), "k"));
    struct task_record *second = with_key(delayed(new_task(h, "2"), FUTURE_MS), "k");
    struct task_record *third = with_key(new_task(h, "3"), "k");
    third->priority = 9;
    assert_true(run_ok(h, task_op(h, STORE_APPEND, second))->append.behind_key);
    append(h, third);
    assert_ids(run_ok(h, fetch_op(h, 10))->rows, first->id);

    assert_null(run_ok(h, settle_op(h, first, TASK_FAILED, "no", 700))->rows);
    reopen(h);
    assert_int_equal(h->queue->counts.held_keys, 1);
    assert_int_equal(h->queue->counts.behind_key, 2);
    assert_int_equal(run_ok(h, task_op(h, STORE_FIND_KEY, third))->existing_id, first->id);

    const struct store_row *released =
        run_ok(h, settle_op(h, first, TASK_CANCELLED, "", 800))->rows;
    assert_ids(released, second->id);
    assert_int_equal(released->record.state, TASK_DELAYED);
    released = run_ok(h, id_op(h, STORE_REMOVE, second->id))->rows;
    assert_ids(released, third->id);
    assert_false(released->record.behind_key);
    assert_blob(released->record.payload, "3");
    assert_null(run_ok(h, settle_op(h, third, TASK_SUCCEEDED, "", 900))->rows);
    assert_int_equal(run(h, task_op(h, STORE_FIND_KEY, third))->status, STORE_NOT_FOUND);
}

static void a_unique_key_outlasts_keep_bytes_but_not_keep(void **state)
{
    struct harness *h = *state;
    struct task_record *task = append(h, with_unique(new_task(h, "pay"), "order-1"));
    struct task_record *same = with_unique(new_task(h, "pay"), "order-1");
    struct task_record *other = with_unique(new_task(h, "refund"), "order-1");
    run_ok(h, settle_op(h, task, TASK_SUCCEEDED, "paid", 1000));
    assert_int_equal(run_ok(h, sweep_op(h, 1001, 500, 0))->sweep.next_ms, 1500);
    assert_null(look_up(h, task->id));

    struct store_op *repeat = run(h, task_op(h, STORE_APPEND, same));
    assert_int_equal(repeat->status, STORE_DUPLICATE);
    assert_int_equal(repeat->existing_id, task->id);
    assert_int_equal(run(h, task_op(h, STORE_APPEND, other))->status, STORE_CONFLICT);
    assert_int_equal(run_ok(h, sweep_op(h, 1500, 500, 0))->sweep.next_ms, NEVER);
    assert_int_equal(run(h, task_op(h, STORE_FIND_UNIQUE, other))->status, STORE_NOT_FOUND);
    assert_int_equal(h->queue->counts.unique_keys, 0);
}

static void a_duplicate_queues_a_failed_task_again(void **state)
{
    struct harness *h = *state;
    struct task_record *task = append(h, with_unique(new_task(h, "pay"), "order-1"));
    run_ok(h, settle_op(h, task, TASK_FAILED, "declined", 700));
    struct task_record *again = with_unique(new_task(h, "pay"), "order-1");
    again->deadline_ms = FUTURE_MS;
    struct store_op *op = run(h, task_op(h, STORE_FIND_UNIQUE, again));
    assert_int_equal(op->status, STORE_DUPLICATE);
    assert_ids(op->rows, task->id);
    assert_int_equal(op->rows->record.attempts, 0);
    assert_int_equal(look_up(h, task->id)->deadline_ms, FUTURE_MS);
    assert_null(look_up(h, again->id));
}

static void a_fetch_stops_at_its_bytes(void **state)
{
    struct harness *h = *state;
    struct task_record *large = append(h, new_task(h, NULL));
    struct task_record *small = append(h, new_task(h, "small"));
    struct store_op *op = fetch_op(h, 10);
    op->fetch.bytes = 100;
    assert_ids(run_ok(h, op)->rows, large->id);
    assert_true(op->fetch.more);
    assert_int_equal(op->fetch.from.sequence, small->id);
}

static void a_release_loads_only_so_many_payloads(void **state)
{
    struct harness *h = *state;
    size_t loadable = STORE_LOAD_BYTES / LARGE_PAYLOAD + 1;
    for (size_t i = 0; i < loadable + 5; i++)
        submit(h, task_op(h, STORE_APPEND, delayed(new_task(h, NULL), FUTURE_MS)));
    assert_int_equal(run_ok(h, sweep_op(h, FUTURE_MS - 1, 0, 0))->sweep.next_ms, FUTURE_MS);
    size_t index = 0;
    for (struct store_row *row = run_ok(h, sweep_op(h, FUTURE_MS, 0, 0))->rows; row;
         row = row->next)
        assert_int_equal(row->record.payload != NULL, index++ < loadable);
    assert_int_equal(index, loadable + 5);
}

static void list_note(void *context, const char *name, struct slice value)
{
    buffer_printf(context, "%s=%.*s;", name, (int)value.size, value.data);
}

static void notes_are_replaced_and_deleted(void **state)
{
    struct harness *h = *state;
    const char *notes[][2] = {{"pause", "1"}, {"limit", "2"}, {"pause", "3"}, {"limit", NULL}};
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        struct blob *value = text_blob(notes[i][1]);
        struct store_op *op = new_op(h, STORE_PUT_NOTE);
        op->queue = NULL;
        op->note.name = notes[i][0];
        op->note.value = value;
        run_ok(h, op);
        blob_unref(value);
    }
    reopen(h);
    struct buffer seen = {0};
    store_each_note(h->store, list_note, &seen);
    assert_string_equal(buffer_string(&seen), "pause=3;");
    buffer_free(&seen);
}

static void a_queue_is_stored_with_its_first_task(void **state)
{
    struct harness *h = *state;
    h->queue = store_queue(h->store, "unused");
    assert_null(run_ok(h, fetch_op(h, 1))->rows);
    h->queue = store_queue(h->store, "used");
    append(h, new_task(h, "a"));
    append(h, new_task(h, "bc"));
    reopen(h);
    const struct store_queue *used = store_queues(h->store)->next; /* after the harness's own */
    assert_string_equal(used->name, "used");
    assert_int_equal(used->counts.backlog_bytes, 3);
    assert_null(used->next);
}

static uint64_t completions;

static void check_turn(struct store_op *op)
{
    assert_int_equal(op->id, completions++);
}

static void a_batch_syncs_once_and_reads_do_not(void **state)
{
    struct harness *h = *state;
    long before = shim_syncs();
    /* Few enough that the store does not start on them early. */
    for (int i = 0; i < 30; i++) {
        struct store_op *op = task_op(h, STORE_APPEND, new_task(h, "x"));
        op->id = i;
        op->done = check_turn;
        submit(h, op);
    }
    assert_int_equal(count_rows(run_ok(h, fetch_op(h, 1000))->rows), 30);
    assert_int_equal(completions, 30);
    if (h->url) /* Only SQLite's syncs can be counted. */
        return;
    assert_int_equal(shim_syncs(), before + 1);

    submit(h, sweep_op(h, FUTURE_MS, 0, 0));
    submit(h, id_op(h, STORE_LOOKUP, 1));
    submit(h, id_op(h, STORE_MARK_CANCELLING, 999));
    run_ok(h, fetch_op(h, 10));
    assert_int_equal(shim_syncs(), before + 1);
}

static void ids_rise_past_blocks_and_restarts(void **state)
{
    struct harness *h = *state;
    uint64_t before = h->url ? store_next_id(h->store) - 1 : 0, last = before + (h->url != NULL);
    for (uint64_t id; (id = store_next_id(h->store)) == last + 1;)
        last = id;
    assert_int_equal(last - before, 10000000); /* the loop has had no turn to reserve more */
    run_ok(h, fetch_op(h, 1));
    assert_int_equal(store_next_id(h->store), last + 1);
    reopen(h);
    assert_true(store_next_id(h->store) > last + 1);
}

static void results_that_were_stored_together_are_deleted_apart(void **state)
{
    struct harness *h = *state;
    const char *const results[] = {"first", NULL, "third", "", "fifth"};
    struct task_record *tasks[COUNT_OF(results)];
    for (size_t i = 0; i < COUNT_OF(results); i++)
        tasks[i] = append(h, new_task(h, "x"));
    for (size_t i = 0; i < COUNT_OF(results); i++)
        submit(h, settle_op(h, tasks[i], TASK_SUCCEEDED, results[i], 1000));
    run_ok(h, id_op(h, STORE_REMOVE, tasks[2]->id));
    run_ok(h, sweep_op(h, 1000, FUTURE_MS, h->queue->counts.kept_bytes - 1));

    assert_int_equal(h->queue->counts.kept, 3);
    assert_null(look_up(h, tasks[0]->id));
    assert_null(look_up(h, tasks[1]->id)->output);
    assert_null(look_up(h, tasks[2]->id));
    assert_blob(look_up(h, tasks[4]->id)->output, "fifth");
}

static struct store_op *claiming_op(struct harness *h, const char *queue)
{
    struct store_op *op = task_op(h, STORE_APPEND, new_task(h, "x"));
    op->queue = store_queue(h->store, queue);
    op->append.wants_claim = true;
    return op;
}

static void an_append_is_claimed_only_if_it_overtakes_nothing(void **state)
{
    struct harness *h = *state;
    const char *name = h->queue->name;
    uint32_t host = h->url ? lease_id(store_lease(h->store)) : 0;
    submit(h, task_op(h, STORE_APPEND, delayed(new_task(h, "later"), FUTURE_MS)));
    struct store_op *first = submit(h, claiming_op(h, name));
    struct store_op *plain = submit(h, task_op(h, STORE_APPEND, new_task(h, "x")));
    struct store_op *same_batch = run_ok(h, claiming_op(h, name));
    struct store_op *elsewhere = submit(h, claiming_op(h, "other"));
    struct store_op *next_batch = run_ok(h, claiming_op(h, name));
    assert_int_equal(first->append.claim, host);
    assert_int_equal(elsewhere->append.claim, host);
    assert_int_equal(same_batch->append.claim, 0);
    assert_int_equal(next_batch->append.claim, 0);
    assert_int_equal(h->queue->counts.ready, 4);

    struct store_op *fetch = fetch_op(h, 10);
    fetch->fetch.keep_only = NULL;
    struct store_row *rows = run_ok(h, fetch)->rows;
    assert_ids(h->url ? rows : rows->next, plain->task->id, same_batch->task->id,
               next_batch->task->id);
    assert_int_equal(run_ok(h, claiming_op(h, name))->append.claim, host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(every_field_survives_a_restart),
        STORE_TEST(only_success_drops_the_payload),
        STORE_TEST(writes_can_be_repeated),
        STORE_TEST(the_backlog_is_limited_by_count_and_bytes),
        STORE_TEST(a_key_passes_from_task_to_task),
        STORE_TEST(a_unique_key_outlasts_keep_bytes_but_not_keep),
        STORE_TEST(a_duplicate_queues_a_failed_task_again),
        STORE_TEST(a_fetch_stops_at_its_bytes),
        STORE_TEST(results_that_were_stored_together_are_deleted_apart),
        STORE_TEST(an_append_is_claimed_only_if_it_overtakes_nothing),
        STORE_TEST(a_release_loads_only_so_many_payloads),
        STORE_TEST(notes_are_replaced_and_deleted),
        STORE_TEST(a_queue_is_stored_with_its_first_task),
        STORE_TEST(a_batch_syncs_once_and_reads_do_not),
        STORE_TEST(ids_rise_past_blocks_and_restarts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
