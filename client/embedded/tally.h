/* Counts and timings. Each pool thread has a tally of its own, so that none waits for another. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "client/executor.h"
#include "common/figures.h"

enum tally_count {
    TALLY_SUCCEEDED,
    TALLY_FAILED,
    TALLY_CANCELLED,
    TALLY_DISCARDED,
    TALLY_EXPIRED,
    TALLY_BYPASSED, /* accepted, although the inner pool did not take it */
    TALLY_REJECTED_CAPACITY,
    TALLY_REJECTED_SHUTDOWN,
    TALLY_CALLER_RUNS,
    TALLY_DEADLOCKS,
    TALLY_COUNTS,
};

struct tally {
    _Atomic uint64_t counts[TALLY_COUNTS];
    pthread_mutex_t lock; /* guards the histograms */
    struct histogram queue_wait, run_time;
};

void tally_count(struct tally *tally, enum tally_count count);
void tally_outcome(struct tally *tally, enum executor_code outcome);
void tally_time(struct tally *tally, struct histogram *histogram, int64_t ns, uint32_t weight);
/* `part` must be at rest. */
void tally_merge(struct tally *total, const struct tally *part);
void tally_add_to_figures(struct tally *tally, struct figures *figures);

/* Chooses which of one thread's tasks are timed: all, unless they come by the thousand. */
struct sampler {
    int64_t tick_ns;
    uint32_t tasks_in_tick;
    uint32_t random;
};

/* How many tasks the next one stands for, or 0. Takes the time of the coarse clock. */
uint32_t sampler_weight(struct sampler *sampler, int64_t tick_ns);
