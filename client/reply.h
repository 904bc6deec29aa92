/* Reading the daemon's replies. */
#pragma once

#include <sys/types.h>

#include "client/executor.h"
#include "common/buffer.h"

struct reply {
    enum executor_code code;
    struct slice text; /* a string, an integer's digits, or an error's whole line */
    bool is_integer;
    int64_t integer;
};

/* Returns the length of the first reply in `input`, which `reply` then points into; 0 if it is not
 * complete yet; or -EPROTO. */
ssize_t reply_read(struct slice input, struct reply *reply);
