/* An alert's way out: to the log, and as a task to the executor that `deliver_to` names. */
#pragma once

#include "daemon/registry/executor.h"

struct notice {
    const char *alert;
    const char *state;
    const struct executor *executor; /* or NULL */
    const char *message;
    int64_t since_ns;
};

struct courier {
    struct caller caller; /* the daemon itself */
    struct log_limit log;
};

void notice_send(struct registry *registry, struct courier *courier, const struct notice *notice);
