/* Sends a run of requests on one connection and reads their replies, on the calling thread. */
#pragma once

#include "client/reply.h"

struct exchange {
    size_t count;
    /* Appends a request. It may be asked for the same one again, on another connection. */
    void (*write)(const void *requests, size_t index, struct buffer *out);
    const void *requests;
    /* Called exactly once for each request, in order: with the daemon's reply, or with one that
     * says why there is none. */
    void (*read)(void *replies, size_t index, const struct reply *reply);
    void *replies;

    int64_t timeout_ms; /* for each reply */
    bool read_only;     /* so it is harmless to send again */
    bool waits;         /* for a task, so running out of time is TIMEOUT */
    bool wants_ids;
};

/* Returns the first failure, and makes it the thread's last error. */
enum executor_code exchange_run(executor_client *client, const struct exchange *exchange);
