/* One task out to a ready worker, and its reply back. For all but large ones that takes three
 * system calls: writev, poll and read. */
#pragma once

#include "daemon/handlers/worker_process.h"

#define LONGEST_WORKER_HEADER 96

enum exchange_result {
    EXCHANGE_PENDING,
    EXCHANGE_REPLIED,
    EXCHANGE_CUT_OFF,
    EXCHANGE_CLOSED, /* the worker has died, or closed a pipe */
    EXCHANGE_BAD_HEADER,
    EXCHANGE_SURPLUS, /* it wrote more than its header announced */
    EXCHANGE_TOO_LARGE,
};

/* The caller sets the first two fields, and zeroes the rest. */
struct exchange {
    uint64_t max_result;
    bool is_second; /* an earlier worker ended without reading this task */
    size_t sent, request_size;

    char header[LONGEST_WORKER_HEADER]; /* of the reply, as far as it has come */
    size_t header_size;
    enum verdict verdict;
    struct blob *body; /* once the header is whole; the caller frees it */
    size_t body_read;
};

enum exchange_result exchange_run(struct exchange *exchange, struct worker *worker,
                                  struct runner *runner, const struct attempt *attempt);
