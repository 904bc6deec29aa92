/* One client's conversation, apart from its socket: bytes go into `input`, and come out of
 * `replies.output`. */
#pragma once

#include "daemon/server/budget.h"
#include "daemon/server/commands.h"
#include "daemon/server/replies.h"

/* The requests between MULTI and EXEC. */
struct batch {
    bool open;
    bool too_big;
    const char *no_room; /* or why the budget refused it */
    uint64_t claim;
    int64_t count;
    struct buffer entries; /* each a RESP request, or the error line that one has earned */
};

struct session {
    const struct services *services;
    struct account account;
    struct buffer input;
    uint64_t claim; /* for the request that is arriving */
    struct parser parser;
    struct replies replies;
    struct batch batch;
    enum overlap overlap; /* of the requests that are at work */
    int effort;           /* spent in this turn */
    bool resp3;
    bool ended; /* no further request will be served */
};

enum session_need {
    SESSION_NEEDS_INPUT,
    SESSION_NEEDS_REPLIES, /* to be answered or read */
    SESSION_NEEDS_A_TURN,  /* it has had its share of this one */
};

enum session_need session_advance(struct session *session);
/* After SESSION_NEEDS_INPUT, when there will be none: refuses a request that was cut short. */
void session_end_input(struct session *session, bool stopping);
void session_free(struct session *session);

/* greetings.c: serves the request if it is one that stock clients send about the connection. */
bool greeting_serve(struct session *session, const struct words *words);

/* batch.c: serves or queues the request if it opens a batch, or one is open. */
bool batch_serve(struct session *session, const struct words *words);
void batch_add_error(struct session *session, const struct answer *error);
void batch_free_entries(struct session *session);
