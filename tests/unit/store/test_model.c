/* Random batches go to the store and to a model that is a plain array; every answer must agree. */
#include "tests/unit/store/harness.h"

#define QUEUES 2
#define MOST_TASKS 4000
#define MOST_OPS 48
#define ROUNDS 150
#define KEEP_MS 400

struct entry {
    const struct task_record *submitted;
    struct store_queue *queue;
    enum task_state state;
    bool behind_key, gone, has_unique;
    int64_t due_ms, deadline_ms, finished_ms;
};

struct expectation {
    struct store_op *op;
    enum store_status status;
    uint64_t existing_id;
    size_t rows, overdue;
    uint64_t row_sum; /* of each row's id and state */
};

static struct model {
    struct harness *h;
    unsigned seed;
    struct store_queue *queues[QUEUES];
    struct entry entries[MOST_TASKS];
    size_t count;
    int64_t now_ms;
    bool in_burst;                /* of plain tasks, which SQLite's store bundles */
    struct expectation *expected; /* of the operation being made */
} model;

static unsigned roll(unsigned sides)
{
    return (rand_r(&model.seed) >> 8) % sides;
}

static bool same(const struct blob *a, const struct blob *b)
{
    return a && b && a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
}

static bool is_live(const struct entry *e)
{
    return !e->gone && e->state <= TASK_FAILED;
}

static struct entry *first_with_key(const struct entry *like)
{
    for (struct entry *e = model.entries; e < model.entries + model.count; e++)
        if (is_live(e) && e->queue == like->queue && same(e->submitted->key, like->submitted->key))
            return e;
    return NULL;
}

static void release(struct entry *e, enum task_state state)
{
    e->state = state;
    e->behind_key = false;
    model.expected->rows++;
    model.expected->row_sum += e->submitted->id * TASK_STATES + state;
}

static void restart(struct entry *e, int64_t deadline_ms)
{
    e->due_ms = 0;
    e->deadline_ms = deadline_ms;
    release(e, TASK_QUEUED);
}

static void pass_key_on(const struct entry *ended)
{
    struct entry *next = first_with_key(ended);
    if (next && next->behind_key)
        release(next, next->due_ms ? TASK_DELAYED : TASK_QUEUED);
}

static struct task_record *random_task(bool plain)
{
    struct task_record *task =
        new_task(model.h, (const char *[]){"a", "a", "bb", NULL}[roll(4 - plain)]);
    if (plain)
        return task;
    task->priority = roll(3) ? 0 : (int)roll(3) - 1;
    task->key = roll(4) ? NULL : blob_printf("key%u", roll(4));
    task->unique = roll(4) ? NULL : blob_printf("unique%u", roll(12));
    task->due_ms = roll(5) ? 0 : model.now_ms + roll(200);
    task->deadline_ms = roll(8) ? 0 : model.now_ms + roll(200);
    task->state = task->due_ms ? TASK_DELAYED : TASK_QUEUED;
    return task;
}

static struct store_op *make_append(void)
{
    bool plain = model.in_burst && roll(16);
    struct task_record *task = random_task(plain);
    struct store_op *op = task_op(model.h, STORE_APPEND, task);
    op->queue = model.queues[!plain && roll(8) == 0];
    for (struct entry *e = model.entries; e < model.entries + model.count; e++)
        if (e->has_unique && e->queue == op->queue && same(e->submitted->unique, task->unique)) {
            bool duplicate = same(e->submitted->payload, task->payload);
            model.expected->status = duplicate ? STORE_DUPLICATE : STORE_CONFLICT;
            model.expected->existing_id = e->submitted->id;
            if (duplicate && e->state == TASK_FAILED)
                restart(e, task->deadline_ms);
            return op;
        }
    struct entry entry = {
        .submitted = task,
        .queue = op->queue,
        .has_unique = task->unique,
        .due_ms = task->due_ms,
        .deadline_ms = task->deadline_ms,
    };
    entry.behind_key = first_with_key(&entry);
    entry.state = entry.behind_key ? TASK_QUEUED : task->state;
    assert_true(model.count < MOST_TASKS);
    model.entries[model.count++] = entry;
    return op;
}

static enum store_status settle(struct entry *e, enum task_state end, int64_t time_ms)
{
    if (!is_live(e))
        return !e->gone && e->state == end ? STORE_OK : STORE_NOT_FOUND;
    if (e->state == TASK_FAILED && end != TASK_FAILED && end != TASK_CANCELLED)
        return STORE_CONFLICT;
    if (e->behind_key && end <= TASK_FAILED)
        return STORE_CONFLICT;
    e->state = end;
    e->behind_key = false;
    *(end == TASK_DELAYED ? &e->due_ms : &e->finished_ms) = time_ms;
    e->has_unique &= end <= TASK_SUCCEEDED;
    pass_key_on(e);
    return STORE_OK;
}

static struct store_op *make_settle(struct entry *e)
{
    static const enum task_state ends[] = {TASK_DELAYED, TASK_FAILED, TASK_EXPIRED, TASK_CANCELLED};
    enum task_state end = roll(2) ? TASK_SUCCEEDED : ends[roll(COUNT_OF(ends))];
    int64_t time_ms = model.now_ms + (end == TASK_DELAYED ? roll(200) : 0);
    struct task_record as_read = *e->submitted;
    as_read.behind_key = e->behind_key;
    struct store_op *op = settle_op(model.h, &as_read, end, "output", time_ms);
    op->queue = e->queue;
    bool ready = is_live(e) && e->state == TASK_QUEUED && !e->behind_key;
    op->settle.was_ready = ready != (roll(30) == 0);
    model.expected->status = settle(e, end, time_ms);
    return op;
}

static struct store_op *make_remove(struct entry *e)
{
    model.expected->status = e->gone ? STORE_NOT_FOUND : STORE_OK;
    e->has_unique &= e->gone;
    e->gone = true;
    pass_key_on(e);
    return id_op(model.h, STORE_REMOVE, e->submitted->id);
}

static struct store_op *make_requeue(struct entry *e)
{
    struct store_op *op = id_op(model.h, STORE_REQUEUE, e->submitted->id);
    op->requeue.even_delayed = roll(2);
    if (e->gone)
        model.expected->status = STORE_NOT_FOUND;
    else if (e->state == TASK_FAILED)
        restart(e, 0);
    else if (e->state == TASK_DELAYED && op->requeue.even_delayed)
        restart(e, e->deadline_ms);
    else
        model.expected->status = STORE_CONFLICT;
    return op;
}

static struct store_op *make_sweep(void)
{
    model.now_ms += roll(20);
    struct store_op *op = sweep_op(model.h, model.now_ms, KEEP_MS, UINT64_MAX);
    op->queue = model.queues[roll(QUEUES)];
    for (struct entry *e = model.entries; e < model.entries + model.count; e++) {
        if (e->queue != op->queue)
            continue;
        if (is_live(e) && e->state == TASK_DELAYED && e->due_ms <= model.now_ms)
            release(e, TASK_QUEUED);
        if (!e->gone && e->state < TASK_FAILED && e->deadline_ms && e->deadline_ms <= model.now_ms)
            model.expected->overdue++;
        if (e->state > TASK_FAILED && e->finished_ms + KEEP_MS <= model.now_ms) {
            e->gone = true;
            e->has_unique = false;
        }
    }
    return op;
}

static struct entry *random_entry(void)
{
    struct entry *e = NULL;
    for (unsigned tries = 1 + roll(30); tries > 0 && !(e && is_live(e)); tries--)
        e = &model.entries[model.count - 1 - roll(MIN(model.count, 300))];
    return e;
}

static struct store_op *make_op(unsigned kind)
{
    if (kind < 8 || !model.count)
        return make_append();
    if (kind < 17)
        return make_settle(random_entry());
    if (kind < 19)
        return kind == 17 ? make_remove(random_entry()) : make_requeue(random_entry());
    return make_sweep();
}

static void check_answer(const struct expectation *expected)
{
    const struct store_op *op = expected->op;
    assert_int_equal(op->status, expected->status);
    assert_int_equal(op->existing_id, expected->existing_id);
    assert_int_equal(count_rows(op->rows), expected->rows);
    uint64_t sum = 0;
    for (const struct store_row *row = op->rows; row; row = row->next)
        sum += row->record.id * TASK_STATES + row->record.state;
    assert_int_equal(sum, expected->row_sum);
    if (op->kind == STORE_SWEEP)
        assert_int_equal(count_rows(op->sweep.overdue), expected->overdue);
}

static void run_batch(void)
{
    struct expectation expected[MOST_OPS] = {0};
    unsigned count = 1 + roll(MOST_OPS), kind = roll(20);
    bool mixed = roll(3);
    model.in_burst = roll(2);
    for (unsigned i = 0; i < count; i++) {
        model.expected = &expected[i];
        expected[i].op = submit(model.h, make_op(mixed ? roll(20) : kind));
    }
    model.expected = NULL;
    wait_until_idle(model.h);
    for (unsigned i = 0; i < count; i++)
        check_answer(&expected[i]);
}

static void check_counts(const struct store_queue *queue)
{
    struct store_counts counts = {.kept_bytes = queue->counts.kept_bytes};
    for (struct entry *e = model.entries; e < model.entries + model.count; e++) {
        counts.unique_keys += e->queue == queue && e->has_unique;
        if (e->queue != queue || e->gone)
            continue;
        counts.ready += e->state == TASK_QUEUED && !e->behind_key;
        counts.delayed += e->state == TASK_DELAYED;
        counts.behind_key += e->behind_key;
        counts.failed += e->state == TASK_FAILED;
        counts.held_keys += e->state == TASK_FAILED && e->submitted->key;
        counts.backlog_bytes += is_live(e) ? e->submitted->payload_size : 0;
        counts.kept += !is_live(e);
    }
    assert_memory_equal(&queue->counts, &counts, sizeof counts);
    assert_in_range(counts.kept_bytes, counts.kept * 50, counts.kept * (LARGE_PAYLOAD + 250));
}

static const struct entry *check_row(const struct store_row *row)
{
    const struct entry *e = model.entries;
    while (e->submitted->id != row->record.id)
        assert_true(++e < model.entries + model.count);
    assert_false(e->gone);
    assert_ptr_equal(row->queue, e->queue);
    assert_int_equal(row->record.state, e->state);
    assert_int_equal(row->record.behind_key, e->behind_key);
    assert_same_blob(row->record.key, e->submitted->key);
    return e;
}

static void check_fetch(struct store_queue *queue, bool reversed)
{
    struct store_op *op = fetch_op(model.h, 1 + roll(30));
    op->queue = queue;
    op->fetch.reversed = reversed;
    struct pool_rank last = {0};
    size_t count = 0;
    do {
        store_rows_free(op->rows);
        for (const struct store_row *row = run_ok(model.h, op)->rows; row; row = row->next) {
            assert_same_blob(row->record.payload, check_row(row)->submitted->payload);
            struct pool_rank rank = {row->record.priority, row->record.id};
            if (count++)
                assert_true(pool_rank_precedes(reversed ? POOL_LIFO : POOL_PRIORITY, last, rank));
            last = rank;
        }
        op->fetch.from_start = false;
        op->fetch.keep_only = NULL;
    } while (op->fetch.more);
    assert_int_equal(count, queue->counts.ready);
}

static void check_listing(struct store_queue *queue)
{
    size_t count = 0;
    for (enum task_state state = 0; state < TASK_STATES; state++) {
        struct store_op *op = new_op(model.h, STORE_LIST);
        op->queue = queue;
        op->list.state = state;
        op->list.count = 1 + roll(40);
        do {
            store_rows_free(op->rows);
            assert_true(count_rows(run_ok(model.h, op)->rows) <= op->list.count);
            for (const struct store_row *row = op->rows; row; row = row->next, count++) {
                assert_int_equal(check_row(row)->state, state);
                assert_null(row->record.payload);
                assert_true(state != TASK_SUCCEEDED || !row->record.output);
            }
        } while (op->list.more);
    }
    const struct store_counts *c = &queue->counts;
    assert_int_equal(count, c->ready + c->delayed + c->behind_key + c->failed + c->kept);
}

static void restart_store(void)
{
    bool in_second[MOST_TASKS] = {0};
    for (struct entry *e = model.entries; e < model.entries + model.count; e++)
        in_second[e - model.entries] = e->queue == model.queues[1];
    reopen(model.h);
    model.queues[0] = model.h->queue;
    model.queues[1] = store_queue(model.h->store, "second");
    for (struct entry *e = model.entries; e < model.entries + model.count; e++)
        e->queue = model.queues[in_second[e - model.entries]];
}

static void the_store_agrees_with_the_model(void **state)
{
    model = (struct model){.h = *state, .seed = choose_seed(), .now_ms = FUTURE_MS};
    for (int round = 0; round < ROUNDS; round++) {
        if (round == 0 || roll(15) == 0)
            restart_store();
        else
            run_batch();
        for (int i = 0; i < QUEUES; i++) {
            check_counts(model.queues[i]);
            if (round % 10 == 9) {
                check_fetch(model.queues[i], roll(2));
                check_listing(model.queues[i]);
            }
        }
    }
    if (model.h->url)
        return;
    assert_int_equal(run_sql(model.h->path, "SELECT count(*) FROM kept_keys"),
                     run_sql(model.h->path, "SELECT count(*) FROM unique_keys"
                                            " WHERE id NOT IN (SELECT id FROM tasks)"));
    assert_int_equal(run_sql(model.h->path, "SELECT count(*) FROM payloads"),
                     run_sql(model.h->path, "SELECT count(*) FROM (SELECT * FROM tasks UNION ALL"
                                            " SELECT * FROM finished) WHERE payload IS NULL"
                                            " AND state <> 4"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {STORE_TEST(the_store_agrees_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
