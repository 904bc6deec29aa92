/* MULTI ... EXEC. The session serves the entries, as ordinary requests, once the batch closes. */
#include "common/resp.h"
#include "daemon/server/session.h"

void batch_free_entries(struct session *session)
{
    buffer_free(&session->batch.entries);
    budget_claim(&session->account, &session->batch.claim, 0);
}

static bool is_refused(const struct batch *batch)
{
    return batch->too_big || batch->no_room;
}

/* Acknowledges the entry that was just written. A refused batch keeps none. */
static void close_entry(struct session *session)
{
    struct batch *batch = &session->batch;
    if (batch->entries.failed)
        out_of_memory();
    batch->count++;
    batch->too_big |= batch->entries.size > LARGEST_BATCH;
    if (!is_refused(batch))
        batch->no_room = budget_claim(&session->account, &batch->claim, batch->entries.size);
    if (is_refused(batch))
        batch_free_entries(session);
    answer_word(replies_expect(&session->replies), "QUEUED");
}

void batch_add_error(struct session *session, const struct answer *error)
{
    reply_encode(&session->batch.entries, error);
    close_entry(session);
}

static void add_request(struct session *session, const struct words *words)
{
    struct buffer *entries = &session->batch.entries;
    resp_write_header(entries, '*', (int64_t)words->count);
    for (size_t i = 0; i < words->count; i++)
        resp_write_bulk(entries, words->at[i]);
    close_entry(session);
}

static void close_batch(struct session *session, struct request *request, bool run)
{
    struct batch *batch = &session->batch;
    if (!run) {
        batch_free_entries(session);
        answer_word(request, "OK");
    } else if (batch->too_big) {
        answer_error(request, "TOOBIG", "a batch holds at most %zu MiB; none of this one has run",
                     LARGEST_BATCH / MIB);
    } else if (batch->no_room) {
        answer_error(request, "BUSY", "%s; none of this batch has run", batch->no_room);
    } else {
        resp_write_header(replies_begin_raw(request), '*', batch->count);
        replies_end_raw(request);
    }
    *batch = (struct batch){.claim = batch->claim, .entries = batch->entries};
}

bool batch_serve(struct session *session, const struct words *words)
{
    struct batch *batch = &session->batch;
    struct slice name = words->at[0];
    bool opens = word_is(name, "MULTI"), runs = word_is(name, "EXEC");
    if (!opens && !runs && !word_is(name, "DISCARD")) {
        if (!batch->open || word_is(name, "QUIT"))
            return false;
        add_request(session, words);
        return true;
    }
    struct request *request = replies_expect(&session->replies);
    if (opens == batch->open) {
        answer_error(request, "ERR", opens ? "MULTI cannot be nested" : "no MULTI came before");
    } else if (opens) {
        batch->open = true;
        answer_word(request, "OK");
    } else {
        close_batch(session, request, runs);
    }
    return true;
}
