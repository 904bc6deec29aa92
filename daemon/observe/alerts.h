/* The conditions under `alerts`, looked at with each sample. */
#pragma once

#include "daemon/observe/damper.h"
#include "daemon/observe/notice.h"

#define EXECUTOR_ALERTS 6

struct alarm {
    struct damper damper;
    uint64_t count; /* of the events that have kept it going */
};

struct daemon_alerts {
    struct courier courier;
    struct alarm refused;
    uint64_t revision;    /* the latest that needs no telling */
    int64_t next_told_ns; /* the earliest for a further change */
};

/* Both return whether the next second needs a look too. */
bool alerts_review_executor(struct observed *observed, const struct figures *figures,
                            uint32_t second);
bool alerts_review_daemon(struct registry *registry, struct daemon_alerts *alerts, uint32_t second);
