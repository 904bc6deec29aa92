/* Turns operations into calls of the schema's functions. Plain appends and plain successes are held
 * back until another kind of operation comes, and then go in one call each. So does a run of
 * lookups or of removals. */
#include "daemon/store/postgres/postgres.h"

#define MOST_HELD_BYTES (8 * MIB)
#define CALL(function) "SELECT * FROM " function

static bool locks_its_queue(const struct store_op *op)
{
    if (op->kind == STORE_APPEND)
        return has_keys(op->task);
    if (op->kind == STORE_SETTLE)
        return !is_plain_success(op);
    return op->kind == STORE_REMOVE || op->kind == STORE_REQUEUE || op->kind == STORE_SWEEP ||
           op->kind == STORE_FIND_UNIQUE;
}

void calls_begin(struct postgres *db)
{
    buffer_consume(&db->calls, db->calls.size);
    buffer_consume(&db->called, db->called.size);
    db->tries++;
    struct buffer names = {0};
    for (struct store_op *op = db->batch->ops; op; op = op->next)
        if (locks_its_queue(op))
            push(&names, &op->queue->name, sizeof(char *));
    struct parameters parameters = {0};
    put_number(&parameters, db->host);
    put_texts(&parameters, (const char **)names.data, names.size / sizeof(char *));
    link_send(&db->link, "SELECT begin_batch($1, $2)", &parameters);
    buffer_free(&names);
}

static void send_call(struct postgres *db, const char *text, struct parameters *parameters,
                      struct store_op *const *ops, size_t count)
{
    struct call call = {link_send(&db->link, text, parameters),
                        db->called.size / sizeof(struct store_op *), count};
    push(&db->calls, &call, sizeof call);
    push(&db->called, ops, count * sizeof(struct store_op *));
}

static struct store_row row_to_send(const struct store_op *op)
{
    struct store_row row = {*op->task, op->queue, NULL};
    if (op->kind == STORE_APPEND) {
        row.record.payload_size = blob_slice(op->task->payload).size;
        row.record.claim = op->append.claim;
    } else {
        row.record.payload = NULL;
    }
    return row;
}

static void put_host_and_time(const struct postgres *db, struct parameters *parameters)
{
    put_number(parameters, db->host);
    put_number(parameters, db->batch->now_ms);
}

/* Gives their claims to the appends that overtake none of the others, and lists their queues. */
static void put_claiming_queues(const struct postgres *db, struct store_op *const *ops,
                                size_t count, struct parameters *parameters)
{
    struct buffer names = {0};
    for (size_t i = 0; i < count; i++) {
        struct shared_queue *queue = shared_queue_of(ops[i]->queue);
        queue->waiting |= !ops[i]->append.wants_claim && ops[i]->task->state == TASK_QUEUED;
        if (!ops[i]->append.wants_claim || queue->waiting)
            continue;
        ops[i]->append.claim = db->host;
        if (!queue->claiming)
            push(&names, &queue->public.name, sizeof(char *));
        queue->claiming = true;
    }
    for (size_t i = 0; i < count; i++)
        shared_queue_of(ops[i]->queue)->claiming = shared_queue_of(ops[i]->queue)->waiting = false;
    put_texts(parameters, (const char **)names.data, names.size / sizeof(char *));
    buffer_free(&names);
}

static void send_held(struct postgres *db, struct buffer *held, const char *text)
{
    struct store_op **ops = (struct store_op **)held->data;
    size_t count = held->size / sizeof(struct store_op *);
    struct parameters parameters = {0};
    put_host_and_time(db, &parameters);
    if (held == &db->appends)
        put_claiming_queues(db, ops, count, &parameters);
    struct store_row *rows = NEW_ARRAY(struct store_row, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = row_to_send(ops[i]);
    if (held == &db->appends)
        put_tasks(&parameters, db->link.task_type, rows, count);
    else
        put_outcomes(&parameters, db->link.outcome_type, rows, count);
    send_call(db, text, &parameters, ops, count);
    free(rows);
    buffer_consume(held, held->size);
}

static void send_successes(struct postgres *db)
{
    if (db->successes.size)
        send_held(db, &db->successes, CALL("succeed($1, $2, $3)"));
}

static void send_run(struct postgres *db)
{
    struct store_op **ops = (struct store_op **)db->run.data;
    size_t count = db->run.size / sizeof(struct store_op *);
    if (count == 0)
        return;
    bool removes = ops[0]->kind == STORE_REMOVE;
    uint64_t *ids = NEW_ARRAY(uint64_t, 2 * count), *with_payloads = ids + count;
    for (size_t i = 0; i < count; i++) {
        ids[i] = ops[i]->id;
        with_payloads[i] = !removes && ops[i]->lookup.with_payload;
    }
    struct parameters parameters = {0};
    if (removes)
        put_host_and_time(db, &parameters);
    put_numbers(&parameters, ids, count);
    if (!removes)
        put_numbers(&parameters, with_payloads, count);
    send_call(db, removes ? CALL("remove_all($1, $2, $3)") : CALL("look_up($1, $2)"), &parameters,
              ops, count);
    free(ids);
    buffer_consume(&db->run, db->run.size);
}

void calls_start_successes(struct postgres *db)
{
    send_successes(db);
    link_flush(&db->link);
}

void calls_flush(struct postgres *db)
{
    send_run(db);
    if (db->appends.size)
        send_held(db, &db->appends, CALL("append_plain($1, $2, $3, $4)"));
    send_successes(db);
    db->held_bytes = 0;
}

static void hold(struct postgres *db, struct buffer *held, struct store_op *op,
                 const struct blob *bulk)
{
    push(held, &op, sizeof(struct store_op *));
    db->held_bytes += blob_slice(bulk).size;
    if (db->held_bytes >= MOST_HELD_BYTES)
        calls_flush(db);
}

static void put_task_and_digest(struct parameters *parameters, const struct store_op *op)
{
    struct store_row row = row_to_send(op);
    struct digest digest = digest_of(blob_slice(op->task->unique ? op->task->payload : NULL));
    put_task(parameters, &row);
    put_bytes(parameters, &digest, sizeof digest);
}

static void add_append(struct postgres *db, struct store_op *op)
{
    struct store_counts *counts = counts_expected(db, op->queue);
    enum store_status verdict = backlog_verdict(counts, op);
    op->append.claim = 0;
    if (verdict == STORE_OK) {
        counts->ready++;
        counts->backlog_bytes += blob_slice(op->task->payload).size;
    }
    if (!has_keys(op->task)) {
        op->status = verdict;
        if (verdict == STORE_OK)
            hold(db, &db->appends, op, op->task->payload);
        return;
    }
    struct parameters parameters = {0};
    calls_flush(db);
    put_task_and_digest(&parameters, op);
    put_text(&parameters, verdict == STORE_OK             ? NULL
                          : verdict == STORE_BACKLOG_FULL ? "full"
                                                          : "bytes full");
    send_call(db, CALL("append($1, $2, $3)"), &parameters, &op, 1);
}

/* Ids rise in the order of the appends. */
static bool may_be_among_held_appends(const struct postgres *db, uint64_t id)
{
    struct store_op **ops = (struct store_op **)db->appends.data;
    size_t count = db->appends.size / sizeof(struct store_op *);
    return count > 0 && id >= ops[0]->task->id && id <= ops[count - 1]->task->id;
}

static void add_plain_success(struct postgres *db, struct store_op *op)
{
    if (may_be_among_held_appends(db, op->task->id)) /* which it could otherwise overtake */
        calls_flush(db);
    hold(db, &db->successes, op, op->task->output);
}

/* Each of the rest fills in the parameters for one operation, and returns its statement. */
typedef const char *phrase(struct postgres *db, struct store_op *op, struct parameters *parameters);

static const char *settle(struct postgres *db, struct store_op *op, struct parameters *parameters)
{
    struct store_row row = row_to_send(op);
    put_host_and_time(db, parameters);
    put_outcome(parameters, &row);
    return CALL("settle($1, $2, $3)");
}

static const char *by_id(UNUSED struct postgres *db, struct store_op *op,
                         struct parameters *parameters)
{
    put_limit(parameters, op->id);
    if (op->kind == STORE_MARK_CANCELLING) {
        put_number(parameters, op->mark.only_if_claimed);
        return CALL("mark_cancelling($1, $2)");
    }
    put_number(parameters, op->requeue.even_delayed);
    return CALL("requeue($1, $2)");
}

static void put_host_and_queue(const struct postgres *db, const struct store_op *op,
                               struct parameters *parameters)
{
    put_number(parameters, db->host);
    put_text(parameters, op->queue->name);
}

static const char *fetch(struct postgres *db, struct store_op *op, struct parameters *parameters)
{
    if (op->fetch.keep_only) {
        put_host_and_queue(db, op, parameters);
        put_numbers(parameters, op->fetch.keep_only->items, op->fetch.keep_only->count);
        send_call(db, CALL("give_back($1, $2, $3)"), parameters, &op, 1);
    }
    put_host_and_queue(db, op, parameters);
    put_number(parameters, db->batch->now_ms);
    put_number(parameters, op->fetch.reversed);
    put_number(parameters, op->fetch.count);
    put_limit(parameters, op->fetch.bytes);
    put_numbers(parameters, op->fetch.only.items, op->fetch.only.count);
    return CALL("claim($1, $2, $3, $4, $5, $6, $7)");
}

static const char *sweep(struct postgres *db, struct store_op *op, struct parameters *parameters)
{
    put_host_and_queue(db, op, parameters);
    put_number(parameters, op->sweep.now_ms);
    put_limit(parameters, op->sweep.keep_ms);
    put_limit(parameters, op->sweep.keep_bytes);
    put_limit(parameters, STORE_LOAD_BYTES);
    return CALL("sweep($1, $2, $3, $4, $5, $6)");
}

static const char *list(struct postgres *db, struct store_op *op, struct parameters *parameters)
{
    const struct store_cursor *cursor = &op->list.cursor;
    bool queued = op->list.state == TASK_QUEUED, swapped = queued && op->list.behind_key_first;
    uint64_t sections[] = {swapped ? BEHIND_KEY : op->list.state,
                           swapped ? TASK_QUEUED : BEHIND_KEY};
    put_host_and_queue(db, op, parameters);
    put_numbers(parameters, sections, queued ? 2 : 1);
    put_number(parameters, cursor->section);
    put_number(parameters, cursor->id ? cursor->position : INT64_MIN);
    put_number(parameters, cursor->id);
    put_number(parameters, op->list.count);
    put_limit(parameters, STORE_LOAD_BYTES);
    return CALL("list($1, $2, $3, $4, $5, $6, $7, $8)");
}

static const char *oldest(struct postgres *db, struct store_op *op, struct parameters *parameters)
{
    put_host_and_queue(db, op, parameters);
    put_number(parameters, op->oldest.count);
    return CALL("oldest($1, $2, $3)");
}

static const char *find_key(UNUSED struct postgres *db, struct store_op *op,
                            struct parameters *parameters)
{
    put_text(parameters, op->queue->name);
    put_blob(parameters, op->task->key);
    put_limit(parameters, op->find_key.highest_id ?: UINT64_MAX);
    return CALL("find_key($1, $2, $3)");
}

static const char *find_unique(UNUSED struct postgres *db, struct store_op *op,
                               struct parameters *parameters)
{
    put_task_and_digest(parameters, op);
    return CALL("find_unique($1, $2)");
}

static const char *put_note(UNUSED struct postgres *db, struct store_op *op,
                            struct parameters *parameters)
{
    put_text(parameters, op->note.name);
    put_blob(parameters, op->note.value);
    put_number(parameters, op->note.numbered);
    put_number(parameters, op->note.made_ms);
    put_number(parameters, op->note.failed_before);
    return CALL("put_note($1, $2, $3, $4, $5)");
}

static const char *news(struct postgres *db, struct store_op *op, struct parameters *parameters)
{
    put_number(parameters, db->host);
    put_number(parameters, op->news.notes_version);
    return CALL("news($1, $2)");
}

static const char *watch(UNUSED struct postgres *db, struct store_op *op,
                         struct parameters *parameters)
{
    put_numbers(parameters, op->watch.ids.items, op->watch.ids.count);
    put_numbers(parameters, op->watch.attempts.items, op->watch.attempts.count);
    return CALL("watch($1, $2)");
}

void calls_add(struct postgres *db, struct store_op *op)
{
    static phrase *const phrases[] = {
        [STORE_SETTLE] = settle,     [STORE_MARK_CANCELLING] = by_id,
        [STORE_REQUEUE] = by_id,     [STORE_FETCH] = fetch,
        [STORE_SWEEP] = sweep,       [STORE_LIST] = list,
        [STORE_FIND_KEY] = find_key, [STORE_FIND_UNIQUE] = find_unique,
        [STORE_PUT_NOTE] = put_note, [STORE_NEWS] = news,
        [STORE_WATCH] = watch,       [STORE_OLDEST] = oldest,
    };
    op->status = STORE_OK;
    op->rows = NULL;
    if (db->run.size && (*(struct store_op **)db->run.data)->kind != op->kind)
        send_run(db);
    if (op->kind == STORE_LOOKUP || op->kind == STORE_REMOVE) {
        if (!db->run.size)
            calls_flush(db);
        push(&db->run, &op, sizeof(struct store_op *));
    } else if (op->kind == STORE_APPEND) {
        add_append(db, op);
    } else if (is_plain_success(op)) {
        add_plain_success(db, op);
    } else {
        struct parameters parameters = {0};
        calls_flush(db);
        const char *text = phrases[op->kind](db, op, &parameters);
        send_call(db, text, &parameters, &op, 1);
    }
}
