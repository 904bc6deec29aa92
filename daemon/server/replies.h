/* One connection's replies, which are answered in any order and sent in the order asked. */
#pragma once

#include "daemon/registry/registry.h"

/* Past this, a connection's requests wait until it has read some of its replies. */
#define MOST_UNREAD (64 * MIB)

struct replies {
    const struct caller *caller;
    struct loop *loop;
    struct loop_call *changed; /* deferred whenever there may be more to send or to start */
    struct buffer output;      /* ready to send */
    struct reply *pending;     /* the first is not answered yet */
    size_t pending_bytes;
    size_t load;
};

/* The place of the next reply. */
struct request *replies_expect(struct replies *replies);
/* Counts `size` more bytes as unread until the request is answered. */
void replies_reserve(struct request *request, size_t size);
/* Where to encode the next reply by hand, between these two calls. */
struct buffer *replies_begin_raw(struct request *request);
void replies_end_raw(struct request *request);

void reply_encode(struct buffer *out, const struct answer *answer);

bool replies_are_full(const struct replies *replies);
/* Asks again for a result that there was no room for, if its turn has come. */
void replies_catch_up(struct replies *replies, struct registry *registry);
/* After the caller has gone: ends the waits that can end. */
void replies_abandon(struct replies *replies);
