/* MULTI ... EXEC. The session serves the entries, as ordinary requests, once the batch closes. */
#include "common/resp.h"
#include "daemon/server/session.h"

#define LARGEST_BATCH (256 * MIB)

/* Acknowledges an entry. Returns where to write it, or NULL if the batch has grown too large. */
static struct buffer *add_entry(struct session *session)
{
    struct batch *batch = &session->batch;
    answer_word(replies_expect(&session->replies), "QUEUED");
    batch->count++;
    batch->overflowed |= batch->entries.size >= LARGEST_BATCH || batch->entries.failed;
    if (batch->overflowed)
        buffer_free(&batch->entries);
    return batch->overflowed ? NULL : &batch->entries;
}

void batch_add_error(struct session *session, const struct answer *error)
{
    struct buffer *entries = add_entry(session);
    if (entries)
        reply_encode(entries, error);
}

static void add_request(struct session *session, const struct words *words)
{
    struct buffer *entries = add_entry(session);
    if (!entries)
        return;
    resp_write_header(entries, '*', (int64_t)words->count);
    for (size_t i = 0; i < words->count; i++)
        resp_write_bulk(entries, words->at[i]);
}

static void close_batch(struct batch *batch, struct request *request, bool run)
{
    bool overflowed = batch->overflowed || batch->entries.failed;
    if (!run) {
        answer_word(request, "OK");
    } else if (overflowed) {
        answer_error(request, "TOOBIG", "a batch holds at most %zu MiB; none of this one has run",
                     LARGEST_BATCH / MIB);
    } else {
        resp_write_header(replies_begin_raw(request), '*', batch->count);
        replies_end_raw(request);
    }
    if (!run || overflowed)
        buffer_free(&batch->entries);
    *batch = (struct batch){.entries = batch->entries};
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
        close_batch(batch, request, runs);
    }
    return true;
}
