/* An executor's settings, as opposed to its handler. */
#pragma once

#include "common/clock.h"
#include "pool/settings.h"

#define RETRY_FOREVER UINT32_MAX

struct retry_settings {
    uint32_t attempts; /* or RETRY_FOREVER */
    int64_t backoff_ns;
    int64_t max_backoff_ns;
};

struct breaker_settings {
    uint32_t failures; /* 0: no breaker */
    int64_t probe_ns;
};

struct rate_settings {
    uint64_t starts; /* 0: no limit */
    int64_t period_ns;
};

struct autoscale_settings {
    bool on;
    uint32_t min; /* may be above max, which then wins */
    int64_t target_wait_ns;
};

/* Resolved for one number of CPUs. A duration of "none" is NEVER. */
struct settings {
    struct pool_settings pool;
    bool durable;
    uint64_t backlog;
    uint64_t backlog_bytes;
    struct retry_settings retry;
    bool retry_stated; /* otherwise tasks that are not durable get one attempt */
    struct breaker_settings breaker;
    int64_t timeout_ns;
    int64_t queue_timeout_ns;
    int64_t kill_after_ns;
    struct rate_settings rate;
    int64_t keep_ns;
    uint64_t keep_bytes;
    int64_t cooldown_ns;
    uint32_t max_step; /* 0: no limit */
    struct autoscale_settings autoscale;
};
