/* Reads what the schema's functions answer into the operations' outputs. */
#include "daemon/store/postgres/postgres.h"

struct reply {
    struct store_op *op;
    const char *word;
    int64_t number;
    struct fields task;
};

/* Freed as its first member. */
struct ranked_row {
    struct store_row row;
    int64_t arrival; /* only of one that was claimed */
};

static bool says(const struct reply *reply, const char *word)
{
    return strcmp(reply->word, word) == 0;
}

static bool take_status(const struct reply *reply)
{
    static const char *const words[] = {
        [STORE_OK] = "ok",
        [STORE_NOT_FOUND] = "not found",
        [STORE_DUPLICATE] = "duplicate",
        [STORE_CONFLICT] = "conflict",
        [STORE_BACKLOG_FULL] = "full",
        [STORE_BACKLOG_BYTES_FULL] = "bytes full",
        [STORE_LOST] = "lost",
        [STORE_CANCELLING] = "cancelling",
    };
    for (size_t status = 0; status < COUNT_OF(words); status++) {
        if (words[status] && says(reply, words[status])) {
            reply->op->status = (enum store_status)status;
            reply->op->existing_id = reply->number;
            return true;
        }
    }
    return false;
}

/* Prepends it. */
static void take_row(struct postgres *db, struct reply *reply, struct store_row **rows)
{
    struct ranked_row *ranked = NEW(struct ranked_row);
    ranked->arrival = reply->number;
    struct store_row *row = &ranked->row;
    struct task_record *task = &row->record;
    char *queue = next_task(&reply->task, task);
    row->queue = queue_named(db, queue);
    free(queue);
    if (task->state == TASK_QUEUED && task->claim && task->claim != db->host) {
        task->state = TASK_RUNNING;
        task->attempts++;
    }
    if (reply->op->kind == STORE_FETCH)
        db->claimed_since_vacuum++;
    else
        task->claim = 0;
    LL_PREPEND(*rows, row);
}

static void add_id(struct store_ids *ids, uint64_t id)
{
    bool is_power_of_two = (ids->count & (ids->count - 1)) == 0;
    if (is_power_of_two)
        ids->items = must(reallocarray(ids->items, 2 * ids->count + 1, sizeof id));
    ids->items[ids->count++] = id;
}

static void take_news(struct reply *reply)
{
    struct store_op *op = reply->op;
    if (says(reply, "id")) {
        add_id(&op->news.cancelling, reply->number);
        return;
    }
    struct task_record carrier = {0};
    char *name = next_task(&reply->task, &carrier);
    if (says(reply, "hosts")) {
        op->news.hosts = carrier.output;
        free(name);
        return;
    }
    struct note *note = NEW(struct note);
    *note = (struct note){name, carrier.output, NULL};
    LL_APPEND(op->news.notes, note);
    op->news.notes_version = reply->number;
}

static void take_cursor(const struct reply *reply)
{
    struct store_cursor *cursor = &reply->op->list.cursor;
    reply->op->list.more = true;
    if (says(reply, "section"))
        cursor->section = reply->number;
    else
        *(says(reply, "position") ? &cursor->position : &cursor->id) = reply->number;
}

static void take_word(struct postgres *db, struct reply *reply)
{
    struct store_op *op = reply->op;
    if (says(reply, "changed")) {
        db->changed = true;
    } else if (says(reply, "unclaimed")) {
        op->append.claim = 0;
    } else if (op->kind == STORE_APPEND) {
        op->append.behind_key = true;
    } else if (op->kind == STORE_FETCH) {
        op->fetch.more = true;
        op->fetch.from.sequence = reply->number;
    } else if (says(reply, "overdue")) {
        take_row(db, reply, &op->sweep.overdue);
    } else if (op->kind == STORE_SWEEP) {
        op->sweep.next_ms = MIN(op->sweep.next_ms, MAX(reply->number, op->sweep.now_ms));
    } else if (op->kind == STORE_LIST) {
        take_cursor(reply);
    } else if (op->kind == STORE_WATCH) {
        add_id(&op->watch.gone, reply->number);
    } else if (op->kind == STORE_NEWS) {
        take_news(reply);
    }
}

static void take_call(struct postgres *db, const struct call *call)
{
    struct store_op **ops = (struct store_op **)db->called.data + call->first;
    const PGresult *result = link_result(&db->link, call->result);
    for (int row = 0; row < PQntuples(result); row++) {
        struct reply reply = {.task = {result, row, 0}};
        size_t item = next_number(&reply.task) - 1;
        reply.op = ops[MIN(item, call->count - 1)];
        reply.word = next_text(&reply.task);
        reply.number = next_number(&reply.task);
        if (!reply.word)
            take_row(db, &reply, &reply.op->rows);
        else if (!take_status(&reply))
            take_word(db, &reply);
    }
}

static void clear_outputs(struct store_op *op)
{
    if (op->kind == STORE_FETCH)
        op->fetch.more = false;
    if (op->kind == STORE_LIST)
        op->list.more = false;
    if (op->kind == STORE_SWEEP) {
        op->sweep.overdue = NULL;
        op->sweep.next_ms = NEVER;
    }
}

static void reverse(struct store_row **rows)
{
    struct store_row *reversed = *rows, *row, *next;
    *rows = NULL;
    LL_FOREACH_SAFE(reversed, row, next) {
        LL_PREPEND(*rows, row);
    }
}

static int compare_ranks(struct store_row *a, struct store_row *b)
{
    if (a->record.priority != b->record.priority)
        return a->record.priority > b->record.priority ? -1 : 1;
    int64_t first = CONTAINER_OF(a, struct ranked_row, row)->arrival;
    return first < CONTAINER_OF(b, struct ranked_row, row)->arrival ? -1 : 1;
}

static void put_in_order(struct store_op *op)
{
    if (op->kind == STORE_FETCH)
        LL_SORT(op->rows, compare_ranks);
    if (op->kind != STORE_FETCH || op->fetch.reversed)
        reverse(&op->rows);
    if (op->kind == STORE_SWEEP)
        reverse(&op->sweep.overdue);
}

static bool is_news_to_others(const struct store_op *op)
{
    switch (op->kind) {
    case STORE_APPEND:
    case STORE_SETTLE:
    case STORE_REMOVE:
    case STORE_MARK_CANCELLING:
    case STORE_REQUEUE:
    case STORE_PUT_NOTE:
        return true;
    case STORE_SWEEP:
    case STORE_FIND_UNIQUE:
        return op->rows;
    default:
        return false;
    }
}

void replies_take(struct postgres *db)
{
    for (struct store_op *op = db->batch->ops; op; op = op->next)
        clear_outputs(op);
    const struct call *calls = (const struct call *)db->calls.data;
    for (size_t i = 0; i < db->calls.size / sizeof *calls; i++)
        take_call(db, &calls[i]);
    for (struct store_op *op = db->batch->ops; op; op = op->next) {
        put_in_order(op);
        db->claimed_since_vacuum += op->kind == STORE_APPEND && op->append.claim;
        db->changed |= is_news_to_others(op);
    }
}
