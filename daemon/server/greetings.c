/* What Redis clients and tools send about the connection itself. */
#include <unistd.h>

#include "common/resp.h"
#include "common/version.h"
#include "daemon/server/session.h"

/* Clients choose what to send by the Redis version. This is the one that brought RESP3. */
#define REDIS_VERSION "6.0.0"

static void write_pairs(struct buffer *out, const struct session *session, int64_t count)
{
    resp_write_header(out, session->resp3 ? '%' : '*', session->resp3 ? count : 2 * count);
}

static void echo(UNUSED struct session *session, struct arguments *arguments)
{
    struct slice text = take_word(arguments, "the text");
    if (arguments_end(arguments))
        answer_bytes(arguments->request, text);
}

static void ping(struct session *session, struct arguments *arguments)
{
    if (arguments_remain(arguments))
        echo(session, arguments);
    else
        answer_word(arguments->request, "PONG");
}

static void hello(struct session *session, struct arguments *arguments)
{
    static const char *const texts[] = {
        "server", "executord", "version", REDIS_VERSION, "mode", "standalone", "role", "master",
    };
    if (take_keyword(arguments, "2")) {
        session->resp3 = false;
    } else if (take_keyword(arguments, "3")) {
        session->resp3 = true;
    } else if (arguments_remain(arguments)) {
        answer_error(arguments->request, "NOPROTO", "the protocol version must be 2 or 3");
        return;
    }
    struct buffer *out = replies_begin_raw(arguments->request);
    write_pairs(out, session, COUNT_OF(texts) / 2 + 3);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        resp_write_bulk(out, slice_of(texts[i]));
    buffer_printf(out, "$5\r\nproto\r\n:%d\r\n$2\r\nid\r\n:0\r\n$7\r\nmodules\r\n*0\r\n",
                  session->resp3 ? 3 : 2);
    replies_end_raw(arguments->request);
}

static void info(UNUSED struct session *session, struct arguments *arguments)
{
    char *text = format_string("# Server\r\nexecutord_version:" EXECUTORD_VERSION "\r\n"
                               "redis_version:" REDIS_VERSION "\r\nredis_mode:standalone\r\n"
                               "process_id:%d\r\nrole:master\r\nloading:0\r\n",
                               getpid());
    answer_bytes(arguments->request, slice_of(text));
    free(text);
}

/* Connections have no id or name here, but clients parse these replies by their type. */
static void client(UNUSED struct session *session, struct arguments *arguments)
{
    if (take_keyword(arguments, "ID"))
        answer_integer(arguments->request, 0);
    else if (take_keyword(arguments, "GETNAME") || take_keyword(arguments, "LIST"))
        answer_bytes(arguments->request, slice_of(""));
    else if (take_keyword(arguments, "REPLY") && !take_keyword(arguments, "ON"))
        answer_error(arguments->request, "ERR", "replies cannot be turned off");
    else
        answer_word(arguments->request, "OK");
}

static void command(UNUSED struct session *session, struct arguments *arguments)
{
    resp_write_header(replies_begin_raw(arguments->request), '*', 0);
    replies_end_raw(arguments->request);
}

/* No Redis setting has a value here. */
static void config(struct session *session, struct arguments *arguments)
{
    if (!take_keyword(arguments, "GET") || !arguments_remain(arguments)) {
        answer_error(arguments->request, "ERR", "settings are in the config file");
        return;
    }
    struct buffer *out = replies_begin_raw(arguments->request);
    write_pairs(out, session, 1);
    resp_write_bulk(out, *arguments->next);
    resp_write_bulk(out, slice_of(""));
    replies_end_raw(arguments->request);
}

static void select_database(UNUSED struct session *session, struct arguments *arguments)
{
    if (take_keyword(arguments, "0"))
        answer_word(arguments->request, "OK");
    else
        answer_error(arguments->request, "ERR", "there is only database 0");
}

static void authenticate(UNUSED struct session *session, struct arguments *arguments)
{
    answer_error(arguments->request, "ERR",
                 "there are no passwords: callers are known by their socket credentials");
}

static void quit(struct session *session, struct arguments *arguments)
{
    session->ended = true;
    answer_word(arguments->request, "OK");
}

bool greeting_serve(struct session *session, const struct words *words)
{
    static const struct {
        const char *name;
        void (*run)(struct session *session, struct arguments *arguments);
    } greetings[] = {
        {"PING", ping},         {"ECHO", echo},
        {"HELLO", hello},       {"INFO", info},
        {"CLIENT", client},     {"COMMAND", command},
        {"CONFIG", config},     {"QUIT", quit},
        {"AUTH", authenticate}, {"SELECT", select_database},
    };
    for (size_t i = 0; i < COUNT_OF(greetings); i++) {
        if (!word_is(words->at[0], greetings[i].name))
            continue;
        greetings[i].run(session, &(struct arguments){replies_expect(&session->replies),
                                                      "ECHO text, or PING [text]", words->at + 1,
                                                      .end = words->at + words->count});
        return true;
    }
    return false;
}
