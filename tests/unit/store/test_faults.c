/* Power loss, failing writes and syncs, and a full disk. */
#include <sys/resource.h>
#include <unistd.h>

#include "tests/unit/store/harness.h"
#include "tests/unit/store/shim.h"

#define STEPS 5

/* What the store has answered; any of these may be missing. */
struct workload {
    size_t large_payload;
    uint64_t last_id;
    struct store_op *appends[STEPS], *settles[STEPS];
};

static bool acknowledged(const struct store_op *op)
{
    return op && op->status == STORE_OK;
}

static void run_step(struct harness *h, struct workload *work, int step)
{
    struct task_record *task = new_task(h, "small");
    if (!task->id)
        return;
    work->last_id = task->id;
    if (step % 2) {
        blob_replace(&task->payload, pattern_blob(work->large_payload, step));
        task->payload_size = work->large_payload;
        task->unique = blob_printf("unique%d", step);
    }
    work->appends[step] = submit(h, task_op(h, STORE_APPEND, task));
    if (step >= 3 && acknowledged(work->appends[step - 3]))
        work->settles[step - 3] =
            submit(h, settle_op(h, work->appends[step - 3]->task, TASK_SUCCEEDED, "done", 700));
    run_ok(h, fetch_op(h, 1));
    if (!acknowledged(work->appends[step]))
        assert_contains(store_trouble(h->store), h->folder);
}

/* Creates a database, and restarts once on the way. */
static void run_workload(struct harness *h, struct workload *work)
{
    for (int step = 0; step < STEPS && (h->store || !try_open(h)); step++) {
        run_step(h, work, step);
        if (step == STEPS - 2)
            close_store(h);
    }
}

static void start_afresh(struct harness *h)
{
    close_store(h);
    unlink(h->path);
    unlink(path_in(h, "tasks.db-wal"));
    shim_reset();
    shim_track_files();
}

/* Returns how many of the store's promises are broken. */
static int audit(struct harness *h, const struct workload *work)
{
    int broken = store_next_id(h->store) <= work->last_id;
    uint64_t ready = 0, kept = 0;
    for (int step = 0; step < STEPS; step++) {
        const struct store_op *op = work->appends[step];
        const struct task_record *found = op ? look_up(h, op->task->id) : NULL;
        if (!found) {
            broken += acknowledged(op);
        } else if (found->state == TASK_QUEUED) {
            assert_same_blob(found->payload, op->task->payload);
            broken += acknowledged(work->settles[step]) || op->status == STORE_DISK_FULL;
            ready++;
        } else {
            assert_blob(found->output, "done");
            broken += !work->settles[step];
            kept++;
        }
    }
    assert_int_equal(h->queue->counts.ready, ready);
    assert_int_equal(h->queue->counts.kept, kept);
    return broken;
}

/* Strikes after every `stride` writes and syncs in turn, and in the end cuts the power. */
static int broken_promises(struct harness *h, enum shim_fault fault, size_t large_payload,
                           int stride, bool normal)
{
    unsigned seed = choose_seed();
    int broken = 0, rounds = 0;
    for (bool struck = true; struck && !broken; rounds++) {
        struct workload work = {.large_payload = large_payload};
        start_afresh(h);
        if (normal)
            shim_force_synchronous_normal(true);
        shim_set_fault(fault, rounds * stride + rand_r(&seed) % stride);
        run_workload(h, &work);
        if (h->store && fault == SHIM_FAIL_ONCE && store_next_id(h->store))
            broken += audit(h, &work);
        close_store(h);
        struck = shim_fault_struck();
        shim_restore_after_power_loss(rand_r(&seed) % 2 ? &seed : NULL);
        /* Opening checks every page. */
        broken += try_open(h) ? 1 : audit(h, &work);
    }
    assert_true(broken || rounds > 5);
    return broken;
}

static void power_loss_at_any_moment_loses_nothing(void **state)
{
    assert_int_equal(broken_promises(*state, SHIM_POWER_LOSS, 5000, 1, false), 0);
}

static void power_loss_around_checkpoints_loses_nothing(void **state)
{
    assert_int_equal(broken_promises(*state, SHIM_POWER_LOSS, 4 * MIB, 350, false), 0);
}

static void power_loss_does_lose_tasks_under_synchronous_normal(void **state)
{
    assert_true(broken_promises(*state, SHIM_POWER_LOSS, 5000, 1, true) > 0);
}

static void any_one_write_or_sync_may_fail(void **state)
{
    assert_int_equal(broken_promises(*state, SHIM_FAIL_ONCE, 5000, 1, false), 0);
}

static void the_disk_may_fill_at_any_moment(void **state)
{
    assert_int_equal(broken_promises(*state, SHIM_FULL, 5000, 2, false), 0);
}

static void a_pragma_that_did_not_take_is_noticed(void **state)
{
    struct harness *h = *state;
    close_store(h);
    shim_force_synchronous_normal(false);
    assert_contains(try_open(h), "synchronous");
}

static bool is_well(struct harness *h)
{
    return !store_trouble(h->store);
}

static void a_failed_transaction_still_answers_its_reads(void **state)
{
    struct harness *h = *state;
    struct task_record *first = append(h, new_task(h, "1")), *second = append(h, new_task(h, "2"));
    shim_set_fault(SHIM_FAIL, 0);
    struct store_op *page = submit(h, fetch_op(h, 1));
    struct store_op *settle = submit(h, settle_op(h, first, TASK_SUCCEEDED, "done", 700));
    struct store_op *add = submit(h, task_op(h, STORE_APPEND, new_task(h, "3")));
    assert_ids(run_ok(h, fetch_op(h, 10))->rows, first->id, second->id);
    assert_ids(page->rows, first->id);
    assert_int_equal(page->fetch.from.sequence, second->id);
    assert_int_equal(settle->status, STORE_ERROR);
    assert_int_equal(add->status, STORE_ERROR);
    assert_int_equal(h->queue->counts.ready, 2);
    assert_contains(store_trouble(h->store), "tasks.db failed: disk I/O error");

    shim_set_fault(SHIM_NONE, 0);
    run_ok(h, settle);
    assert_int_equal(h->queue->counts.ready, 1);
    assert_null(store_trouble(h->store));
}

static void outcomes_go_through_when_their_batch_does_not_fit(void **state)
{
    struct harness *h = *state;
    struct task_record *task = append(h, new_task(h, "1"));
    shim_limit_unsynced(100 * KIB);
    struct store_op *add = NULL;
    for (int i = 0; i < 10; i++)
        add = submit(h, task_op(h, STORE_APPEND, new_task(h, NULL)));
    run_ok(h, settle_op(h, task, TASK_SUCCEEDED, "done", 700));
    assert_int_equal(add->status, STORE_DISK_FULL);
    assert_contains(store_trouble(h->store), "is full");
    assert_int_equal(h->queue->counts.ready, 0);
}

static void limit_file_size(rlim_t bytes)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = MIN(bytes, limit.rlim_max);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void appends_are_refused_while_outcomes_still_fit(void **state)
{
    struct harness *h = *state;
    struct task_record *task = new_task(h, "1");
    task->unique = text_blob("once");
    append(h, task);
    limit_file_size(16 * MIB);
    struct store_op *add = run(h, task_op(h, STORE_APPEND, new_task(h, "2")));
    assert_int_equal(add->status, STORE_DISK_FULL);
    struct task_record *repeat = new_task(h, "1");
    repeat->unique = text_blob("once");
    assert_int_equal(run(h, task_op(h, STORE_APPEND, repeat))->status, STORE_DUPLICATE);
    run_ok(h, settle_op(h, task, TASK_SUCCEEDED, "done", 700));
    assert_contains(store_trouble(h->store), "tasks.db is full");

    limit_file_size(RLIM_INFINITY);
    wait_for(h, is_well);
    run_ok(h, add);
}

static void it_opens_on_a_full_disk_and_recovers(void **state)
{
    struct harness *h = *state;
    struct task_record *task = append(h, new_task(h, "1"));
    close_store(h);
    shim_set_fault(SHIM_FULL, 0);
    open_store(h);
    assert_int_equal(store_next_id(h->store), 0);
    assert_contains(store_trouble(h->store), "is full");
    assert_ids(run_ok(h, fetch_op(h, 10))->rows, task->id);

    shim_set_fault(SHIM_NONE, 0);
    wait_for(h, is_well);
    assert_true(store_next_id(h->store) > task->id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(power_loss_at_any_moment_loses_nothing),
        STORE_TEST(power_loss_around_checkpoints_loses_nothing),
        STORE_TEST(power_loss_does_lose_tasks_under_synchronous_normal),
        STORE_TEST(any_one_write_or_sync_may_fail),
        STORE_TEST(the_disk_may_fill_at_any_moment),
        STORE_TEST(a_pragma_that_did_not_take_is_noticed),
        STORE_TEST(a_failed_transaction_still_answers_its_reads),
        STORE_TEST(outcomes_go_through_when_their_batch_does_not_fit),
        STORE_TEST(appends_are_refused_while_outcomes_still_fit),
        STORE_TEST(it_opens_on_a_full_disk_and_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
