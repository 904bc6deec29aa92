/* One client's conversation, apart from its socket: bytes go into `input`, and come out of
 * `replies.output`. */
#pragma once

#include "daemon/server/commands.h"
#include "daemon/server/replies.h"

/* The requests between MULTI and EXEC. */
struct batch {
    bool open;
    bool overflowed;
    int64_t count;
    struct buffer entries; /* each a RESP request, or the error line that one has earned */
};

struct session {
    const struct services *services;
    struct buffer input;
    struct parser parser;
    struct replies replies;
    struct batch batch;
    enum overlap overlap; /* of the requests that are at work */
    bool resp3;
    bool ended; /* no further request will be served */
};

enum session_need {
    SESSION_NEEDS_INPUT,
    SESSION_NEEDS_REPLIES, /* to be answered or read */
    SESSION_NEEDS_A_TURN,  /* it has had its share of this one */
};

enum session_need session_advance(struct session *session);
void session_free(struct session *session);

/* greetings.c: serves the request if it is one that stock clients send about the connection. */
bool greeting_serve(struct session *session, const struct words *words);

/* batch.c: serves or queues the request if it opens a batch, or one is open. */
bool batch_serve(struct session *session, const struct words *words);
void batch_add_error(struct session *session, const struct answer *error);
