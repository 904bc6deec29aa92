#include "daemon/server/replies.h"

#include "common/resp.h"
#include "common/text.h"

/* A reply's own memory and that of its wait. */
#define COST_OF_PENDING 320
#define NEARLY_SENT MIB

enum reply_state {
    REPLY_ASKED,
    REPLY_ENCODED,
    REPLY_POSTPONED,
};

struct reply {
    struct request request;
    struct replies *replies;
    enum reply_state state;
    size_t load;
    size_t reserved;
    struct buffer encoded;
    uint64_t result_of;
    struct reply *prev, *next;
};

static struct reply *reply_of(struct request *request)
{
    return CONTAINER_OF(request, struct reply, request);
}

static void encode_error(struct buffer *out, const struct answer *answer)
{
    buffer_append(out, "-", 1);
    buffer_append_string(out, answer->word);
    buffer_append(out, " ", 1);
    text_append_line(out, answer->bytes);
    buffer_append(out, "\r\n", 2);
}

void reply_encode(struct buffer *out, const struct answer *answer)
{
    switch (answer->kind) {
    case ANSWER_WORD:
        buffer_append(out, "+", 1);
        buffer_append_string(out, answer->word);
        buffer_append(out, "\r\n", 2);
        break;
    case ANSWER_INTEGER:
        resp_write_header(out, ':', answer->number);
        break;
    case ANSWER_BYTES:
        resp_write_bulk(out, answer->bytes);
        break;
    case ANSWER_ERROR:
        encode_error(out, answer);
        break;
    }
}

static void set_load(struct request *request, size_t load)
{
    struct reply *reply = reply_of(request);
    struct replies *replies = reply->replies;
    if (load < reply->load)
        loop_defer(replies->loop, replies->changed);
    replies->load += load - reply->load;
    reply->load = load;
}

void replies_reserve(struct request *request, size_t size)
{
    struct reply *reply = reply_of(request);
    reply->replies->pending_bytes += size - reply->reserved;
    reply->reserved = size;
}

static void send_those_in_turn(struct replies *replies)
{
    for (struct reply *reply; (reply = replies->pending) && reply->state == REPLY_ENCODED;) {
        buffer_append(&replies->output, reply->encoded.data, reply->encoded.size);
        replies->pending_bytes -= COST_OF_PENDING + reply->encoded.size;
        DL_DELETE(replies->pending, reply);
        buffer_free(&reply->encoded);
        free(reply);
    }
}

static void conclude(struct reply *reply, enum reply_state state)
{
    struct replies *replies = reply->replies;
    if (reply->encoded.failed)
        out_of_memory();
    set_load(&reply->request, 0);
    reply->request.abandon = NULL;
    reply->state = state;
    replies_reserve(&reply->request, 0);
    replies->pending_bytes += reply->encoded.size;
    send_those_in_turn(replies);
    loop_defer(replies->loop, replies->changed);
}

struct buffer *replies_begin_raw(struct request *request)
{
    struct reply *reply = reply_of(request);
    return reply == reply->replies->pending ? &reply->replies->output : &reply->encoded;
}

void replies_end_raw(struct request *request)
{
    conclude(reply_of(request), REPLY_ENCODED);
}

static bool is_due(const struct reply *reply)
{
    return reply == reply->replies->pending && reply->replies->output.size < NEARLY_SENT;
}

static void deliver(struct request *request, const struct answer *answer)
{
    struct reply *reply = reply_of(request);
    if (request->caller->gone) {
        conclude(reply, REPLY_ENCODED);
    } else if (answer->result_of && answer->bytes.size > COST_OF_PENDING &&
               replies_are_full(reply->replies) && !is_due(reply)) {
        reply->result_of = answer->result_of;
        conclude(reply, REPLY_POSTPONED);
    } else {
        reply_encode(replies_begin_raw(request), answer);
        replies_end_raw(request);
    }
}

struct request *replies_expect(struct replies *replies)
{
    struct reply *reply = must(malloc(sizeof *reply));
    *reply = (struct reply){
        .request = {.caller = replies->caller, .deliver = deliver, .set_load = set_load},
        .replies = replies,
    };
    DL_APPEND(replies->pending, reply);
    replies->pending_bytes += COST_OF_PENDING;
    return &reply->request;
}

bool replies_are_full(const struct replies *replies)
{
    return replies->output.size + replies->pending_bytes >= MOST_UNREAD;
}

void replies_catch_up(struct replies *replies, struct registry *registry)
{
    struct reply *reply = replies->pending;
    if (!reply || reply->state != REPLY_POSTPONED || !is_due(reply))
        return;
    reply->state = REPLY_ASKED;
    registry_wait(registry, &reply->request,
                  (struct wait_terms){.id = reply->result_of, .until_ns = NEVER});
}

void replies_abandon(struct replies *replies)
{
    /* Ending one wait can answer others, so the first place is held until the walk is over. The
     * walk goes from the newest, so that ending a task does not start one that is also unwanted. */
    struct reply holder = {.replies = replies};
    DL_PREPEND(replies->pending, &holder);
    for (struct reply *reply = holder.prev; reply != &holder; reply = reply->prev) {
        if (reply->state == REPLY_POSTPONED)
            reply->state = REPLY_ENCODED;
        else if (reply->request.abandon)
            reply->request.abandon(reply->request.waiter);
    }
    DL_DELETE(replies->pending, &holder);
    send_those_in_turn(replies);
}
