/* Which operations share a batch in PostgreSQL, and in what order. It needs no server: the calls
 * are put together all the same. */
#include "daemon/store/postgres/postgres.h"
#include "tests/unit/store/harness.h"

#define COMPANY 4

static struct postgres db;
static struct shared_queue queue;
static struct op_list left;

static struct store_op *nothing_comes(UNUSED struct batch *batch, UNUSED int64_t until_ns)
{
    return NULL;
}

static void put_back(UNUSED struct batch *batch, struct op_list ops)
{
    left = ops;
}

static struct store_op *add(struct op_list *ops, struct store_op *op)
{
    op->queue = &queue.public;
    op_list_join(ops, (struct op_list){op, op});
    return op;
}

static void add_appends(struct harness *h, struct op_list *ops)
{
    for (size_t i = 0; i < COMPANY; i++)
        add(ops, task_op(h, STORE_APPEND, new_task(h, "x")));
}

/* As the batch that follows a commit of appends at `committed_ns`. */
static void make_calls(struct op_list ops, int64_t committed_ns)
{
    struct batch batch = {.ops = ops.first, .await_ops = nothing_comes, .put_back = put_back};
    left = (struct op_list){0};
    db.batch = &batch;
    db.awaited.appends = COMPANY;
    db.gathered_ns = db.committed_ns = committed_ns;
    calls_begin(&db);
    company_add_ops(&db);
    calls_flush(&db);
    db.batch = NULL;
}

/* -1 if it was not called. */
static int place_of(const struct store_op *op)
{
    struct store_op **called = (struct store_op **)db.called.data;
    for (size_t i = 0; i < db.called.size / sizeof(struct store_op *); i++)
        if (called[i] == op)
            return (int)i;
    return -1;
}

static void a_success_is_left_over_only_once(void **state)
{
    struct harness *h = *state;
    struct op_list ops = {0};
    struct store_op *success = add(&ops, settle_op(h, new_task(h, "x"), TASK_SUCCEEDED, "", 700));
    add_appends(h, &ops);
    make_calls(ops, clock_now_ns() - SECOND);
    assert_ptr_equal(left.first, success);

    ops = left;
    add_appends(h, &ops);
    make_calls(ops, clock_now_ns() - SECOND);
    assert_null(left.first);
    assert_int_equal(place_of(success), COMPANY);
}

static void a_success_goes_ahead_of_any_append_but_its_own(void **state)
{
    struct harness *h = *state;
    struct task_record *earlier = new_task(h, "x"), *task = new_task(h, "x");
    for (int own = 0; own <= 1; own++) {
        struct op_list ops = {0};
        add(&ops, task_op(h, STORE_APPEND, task));
        struct store_op *success =
            add(&ops, settle_op(h, own ? task : earlier, TASK_SUCCEEDED, "", 700));
        make_calls(ops, clock_now_ns() + MINUTE); /* so that no time seems to have passed */
        assert_int_equal(place_of(success), own);
    }
}

static int free_calls(UNUSED void **state)
{
    buffer_free(&db.calls);
    buffer_free(&db.called);
    buffer_free(&db.appends);
    buffer_free(&db.successes);
    return 0;
}

int main(void)
{
    queue.public.name = "jobs";
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_success_is_left_over_only_once),
        STORE_TEST(a_success_goes_ahead_of_any_append_but_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, free_calls);
}
