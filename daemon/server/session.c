#include "daemon/server/session.h"

/* A turn serves many requests about single tasks, but few reports, which take far longer. */
#define EFFORT_PER_TURN 4096
#define EFFORT_OF_REPORT 256
#define ROOM_FOR_OPTIONS (64 * KIB)

static uint64_t max_payload(const struct session *session)
{
    return registry_config(session->services->registry)->max_payload;
}

static void refuse(struct session *session, const char *code, char *text)
{
    struct answer error = {.kind = ANSWER_ERROR, .word = code, .bytes = slice_of(text)};
    if (session->batch.open && !session->ended) {
        batch_add_error(session, &error);
    } else {
        struct request *request = replies_expect(&session->replies);
        request->deliver(request, &error);
    }
    free(text);
}

static void refuse_parsed(struct session *session, enum parsed_kind kind)
{
    session->ended = kind == PARSED_BROKEN;
    if (kind == PARSED_TOO_BIG)
        refuse(session, "TOOBIG",
               format_string("the request is too large: max_payload is %ju bytes",
                             (uintmax_t)max_payload(session)));
    else if (kind == PARSED_TOO_MANY_WORDS)
        refuse(session, "ERR", format_string("a request has at most %d words", MOST_WORDS));
    else if (kind == PARSED_BAD_LINE)
        refuse(session, "ERR", format_string("a quote must close, and at the end of its word"));
    else
        refuse(session, "ERR",
               format_string("protocol error: a request is an array of bulk strings, each with "
                             "its exact length; closing the connection"));
}

/* Returns false, having done nothing, if the request must wait for earlier ones. */
static bool serve(struct session *session, const struct words *words)
{
    const struct command *command = session->batch.open ? NULL : command_named(words->at[0]);
    if (!command && (batch_serve(session, words) || greeting_serve(session, words)))
        return true;
    if (command) {
        if (session->replies.load > 0 &&
            (command->overlap == OVERLAP_NONE || command->overlap != session->overlap))
            return false;
        session->overlap = command->overlap;
        session->effort += command->overlap == OVERLAP_NONE ? EFFORT_OF_REPORT : 0;
    }
    struct request *request = replies_expect(&session->replies);
    replies_reserve(request, command ? command->reply_room : 0);
    command_run(session->services, command, request, words);
    return true;
}

static void repeat_error(struct session *session, struct buffer *entries)
{
    size_t size = (size_t)((char *)memchr(entries->data, '\n', entries->size) + 1 - entries->data);
    struct request *request = replies_expect(&session->replies);
    buffer_append(replies_begin_raw(request), entries->data, size);
    replies_end_raw(request);
    buffer_consume(entries, size);
}

static void consume_input(struct session *session, size_t size)
{
    buffer_consume(&session->input, size);
    budget_claim(&session->account, &session->claim, 0);
}

static enum session_need await_rest(struct session *session, size_t needed)
{
    struct slice input = {session->input.data, session->input.size};
    const char *no_room = budget_claim(&session->account, &session->claim, MAX(needed, input.size));
    if (!no_room)
        return SESSION_NEEDS_INPUT;
    consume_input(session, parser_drop(&session->parser, input));
    refuse(session, "BUSY", format_string("%s", no_room));
    return SESSION_NEEDS_A_TURN;
}

static enum session_need step(struct session *session)
{
    bool in_batch = !session->batch.open && session->batch.entries.size > 0;
    struct buffer *source = in_batch ? &session->batch.entries : &session->input;
    if (in_batch && source->data[0] == '-') {
        repeat_error(session, source);
        return SESSION_NEEDS_A_TURN;
    }
    struct words words;
    uint64_t most_bytes = in_batch ? INT64_MAX : max_payload(session) + ROOM_FOR_OPTIONS;
    struct parsed parsed = parser_next(&session->parser, (struct slice){source->data, source->size},
                                       most_bytes, &words);
    if (parsed.kind == PARSED_PART)
        return await_rest(session, parsed.size);
    if (parsed.kind == PARSED_REQUEST && !serve(session, &words))
        return SESSION_NEEDS_REPLIES;
    if (parsed.kind != PARSED_REQUEST && parsed.kind != PARSED_NOTHING)
        refuse_parsed(session, parsed.kind);
    if (in_batch)
        buffer_consume(source, parsed.size);
    else
        consume_input(session, parsed.size);
    return SESSION_NEEDS_A_TURN;
}

enum session_need session_advance(struct session *session)
{
    struct replies *replies = &session->replies;
    enum session_need need = SESSION_NEEDS_A_TURN;
    replies_catch_up(replies, session->services->registry);
    session->effort = 0;
    while (need == SESSION_NEEDS_A_TURN && session->effort++ < EFFORT_PER_TURN) {
        bool held = session->ended || replies->load >= LOAD_FULL || replies_are_full(replies);
        need = held ? SESSION_NEEDS_REPLIES : step(session);
    }
    if (!session->batch.open && session->batch.entries.size == 0)
        batch_free_entries(session);
    return need;
}

void session_end_input(struct session *session, bool stopping)
{
    if (session->ended || session->input.size == 0 || parser_is_skipping(&session->parser))
        return;
    session->ended = true;
    if (stopping)
        refuse(session, "SHUTDOWN", format_string("the daemon is stopping"));
    else
        refuse(session, "ERR",
               format_string("the input ended inside a request, which has not run; a typed one "
                             "ends with a newline"));
}

void session_free(struct session *session)
{
    budget_claim(&session->account, &session->claim, 0);
    buffer_free(&session->input);
    batch_free_entries(session);
    buffer_free(&session->replies.output);
    parser_free(&session->parser);
}
