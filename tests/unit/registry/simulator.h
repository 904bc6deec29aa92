/* A discrete-event model of one pool under a sizer, on a clock of its own. As in the real pool, a
 * thread above core leaves only after idling for keep_alive. */
#pragma once

#include "daemon/registry/sizer.h"

enum sizing {
    SIZED_BY_AUTOSCALER,
    SIZED_AT_MAX,
    SIZED_BY_QUEUE_DEPTH, /* each second: a tenth more threads if tasks wait, or else fewer */
};

struct scenario {
    long seed;
    double seconds;
    /* The mean number of threads that the arriving tasks would keep busy at that time. */
    double (*load)(const struct scenario *scenario, double time);
    double peak;
    double run_s;        /* the mean */
    unsigned bunch;      /* tasks that arrive together; 0 means 1 */
    unsigned sample;     /* one task in this many is timed; 0 means 1 */
    double step_every_s; /* waits of tasks that arrive within 5 s of a multiple are left out */

    /* What goes wrong from trouble_from_s until trouble_until_s. */
    double trouble_from_s, trouble_until_s;
    double timeout_s;    /* every task takes this long, and fails */
    double slowdown;     /* tasks take this many times longer */
    unsigned downstream; /* it serves this many at a time, and the rest wait in their threads */

    enum sizing sizing;
    uint32_t max;
    bool steady_runs; /* run times within 20% of the mean, instead of exponential */
};

struct outcome {
    double p95_wait_s;
    double worst_minute_p95_s;
    double last_minute_p95_s;
    double thread_seconds;
    unsigned reversals;
    uint32_t highest_core; /* after the first third, in which a cold start may overshoot */
    uint32_t highest_core_in_trouble;
    const char *reason_in_trouble; /* at its end */
};

#define TARGET_WAIT_S 0.05

/* With `autoscale: {min: 2, target_wait: 50ms}`, core 2 and the default cooldown. */
struct outcome simulate(const struct scenario *scenario);
