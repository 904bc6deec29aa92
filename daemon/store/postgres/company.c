/* A transaction costs as much as dozens of tasks. So a batch waits a moment for what the last
 * commit is about to bring on: the next submits of the producers that it answered, and the next
 * claim. The server spends that moment on successes, which a batch of appends leaves over for it.
 */
#include "daemon/store/postgres/postgres.h"

/* Fewer appends than this wait for nobody. */
#define SMALLEST_COMPANY 4
/* One that large is for brief tasks, and the next follows at once. */
#define SMALLEST_CLAIM_AHEAD 128
#define LONGEST_WAIT MILLISECOND
/* No producer is back this soon. */
#define TURNAROUND (40 * MICROSECOND)

static size_t count_kind(const struct store_op *ops, enum store_op_kind kind)
{
    size_t count = 0;
    for (; ops; ops = ops->next)
        count += ops->kind == kind;
    return count;
}

static struct op_list list_of(struct store_op *ops)
{
    struct op_list list = {ops, ops};
    while (list.last && list.last->next)
        list.last = list.last->next;
    return list;
}

/* It needs no queue's lock, which a batch takes first of all, and it depends on no success. */
static bool can_join(const struct store_op *op)
{
    return is_plain_success(op) || (op->kind == STORE_APPEND && !has_keys(op->task)) ||
           (op->kind == STORE_FETCH && !op->fetch.keep_only);
}

static bool can_all_join(const struct store_op *ops)
{
    while (ops && can_join(ops))
        ops = ops->next;
    return !ops;
}

/* Returns those of `ops` that join the batch, and leaves the others to the next. */
static struct store_op *admit(struct postgres *db, struct store_op *ops, bool with_successes)
{
    struct op_list joining = {0}, left = {0};
    while (ops && can_join(ops)) {
        struct store_op *op = ops;
        ops = op->next;
        op->next = NULL;
        op_list_join(with_successes || !is_plain_success(op) ? &joining : &left,
                     (struct op_list){op, op});
    }
    db->left_successes = left.first;
    op_list_join(&left, list_of(ops));
    if (left.first)
        db->batch->put_back(db->batch, left);
    return joining.first;
}

/* Adds to `come` until all that are awaited are there, or it is no use waiting. */
static struct store_op *gather(struct batch *batch, struct store_op *come, struct company awaited,
                               int64_t until_ns)
{
    struct op_list late = list_of(come);
    struct company there = {0};
    do {
        there.appends += count_kind(come, STORE_APPEND);
        there.fetches += count_kind(come, STORE_FETCH);
        if (!can_all_join(come) || clock_now_ns() >= until_ns ||
            (there.appends >= awaited.appends && there.fetches >= awaited.fetches))
            break;
        come = batch->await_ops(batch, until_ns);
        op_list_join(&late, list_of(come));
    } while (come);
    return late.first;
}

static void add_all(struct postgres *db, struct store_op *ops)
{
    for (; ops; ops = ops->next)
        calls_add(db, ops);
}

void company_add_ops(struct postgres *db)
{
    struct batch *batch = db->batch;
    struct company awaited = db->awaited;
    bool were_left = db->left_successes;
    db->awaited = (struct company){0};
    db->left_successes = false;
    struct store_op *late = NULL;
    bool awaits = (awaited.appends || awaited.fetches) && can_all_join(batch->ops);
    /* What has come since the commit is treated like what is still to come. */
    if (awaits && awaited.appends && clock_now_ns() - db->committed_ns >= TURNAROUND) {
        late = batch->ops;
        batch->ops = NULL;
    }
    add_all(db, batch->ops);
    if (awaits) {
        int64_t took_ns = db->committed_ns - db->gathered_ns;
        awaited.fetches -= MIN(awaited.fetches, count_kind(batch->ops, STORE_FETCH));
        calls_start_successes(db);
        late = gather(batch, late, awaited, db->committed_ns + MIN(2 * took_ns, LONGEST_WAIT));
        bool overdue = were_left && !batch->ops;
        late = admit(db, late, overdue || count_kind(late, STORE_APPEND) < SMALLEST_COMPANY);
        LL_CONCAT(batch->ops, late);
        add_all(db, late);
    }
    db->gathered_ns = clock_now_ns();
}

void company_note_commit(struct postgres *db)
{
    size_t appends = count_kind(db->batch->ops, STORE_APPEND);
    db->awaited.appends = appends >= SMALLEST_COMPANY ? appends : 0;
    for (const struct store_op *op = db->batch->ops; op; op = op->next)
        db->awaited.fetches +=
            op->kind == STORE_FETCH && op->fetch.more && op->fetch.count >= SMALLEST_CLAIM_AHEAD;
    db->committed_ns = clock_now_ns();
}
