/* One load generator for every server. All that differs between them is a `struct protocol`. */
#pragma once

#include "bench/base/measure.h"
#include "bench/base/stream.h"

enum role {
    SUBMIT,  /* sends tasks, and waits for each to be accepted */
    CALL,    /* sends tasks, and waits for each result */
    STATUS,  /* asks for the queue's state */
    CONSUME, /* takes one task at a time, and acknowledges it */
    RESPOND, /* takes one task at a time, and returns its payload as the result */
};

struct load {
    const struct protocol *protocol;
    enum role role;
    const char *address;
    struct slice payload;
    int64_t connections, depth; /* depth: the requests in flight on each */
    int64_t duration_ns, count; /* it stops at whichever comes first, or at SIGTERM */
    int64_t backlog;            /* if not 0, the most tasks that may be sent and not yet run */
    int64_t pause_ns;           /* after each answer */

    /* Only for executord. */
    const char *executor;
    int64_t executors;     /* if not 0, tasks go in turn to the name followed by 0, 1 and so on */
    const char *option;    /* sent with every task, with a number */
    int64_t first, values; /* the numbers that it cycles through; with no values, all differ */
    int64_t due_ns;        /* if not 0, each DELAY ends at this time */
};

struct protocol {
    const char *name;
    /* The length of the first message, or 0 if it is not complete. */
    size_t (*frame)(struct slice input);
    /* Optional: what a connection says first. */
    void (*greet)(const struct load *load, struct buffer *out);
    void (*request)(const struct load *load, int64_t serial, struct buffer *out);
    /* Takes a message for a producer. True if it completes a request. */
    bool (*answer)(const struct load *load, struct slice message, struct buffer *out);
    /* Takes a message for a consumer. True if it held a task. executord runs its own. */
    bool (*consume)(const struct load *load, struct slice message, struct buffer *out);
};

extern const struct protocol executord_protocol, redis_protocol, beanstalkd_protocol,
    gearman_protocol;

void produce(const struct load *load);
void consume(const struct load *load);

/* For the protocols. */

_Noreturn void unexpected(struct slice message);
/* Exits unless the message ends in the payload and `trailer` more bytes. */
void expect_payload(const struct load *load, struct slice message, size_t trailer);
/* Differs for each request of each process, and comes in no order. */
int64_t distinct_number(int64_t serial);
