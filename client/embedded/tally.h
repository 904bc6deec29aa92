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

static inline void tally_count(struct tally *tally, enum tally_count count)
{
    atomic_fetch_add(&tally->counts[count], 1);
}

/* Cheaper, on the one thread that counts in this tally. */
static inline void tally_count_own(struct tally *tally, enum tally_count count)
{
    atomic_store_explicit(&tally->counts[count], tally->counts[count] + 1, memory_order_release);
}

static inline enum tally_count tally_of_outcome(enum executor_code outcome)
{
    static const enum tally_count counts[] = {
        [EXECUTOR_OK] = TALLY_SUCCEEDED,        [EXECUTOR_FAILED] = TALLY_FAILED,
        [EXECUTOR_CANCELLED] = TALLY_CANCELLED, [EXECUTOR_DISCARDED] = TALLY_DISCARDED,
        [EXECUTOR_EXPIRED] = TALLY_EXPIRED,
    };
    return counts[outcome];
}

void tally_time(struct tally *tally, struct histogram *histogram, int64_t ns, uint32_t weight);
/* `part` must be at rest. */
void tally_merge(struct tally *total, const struct tally *part);
void tally_add_to_figures(struct tally *tally, struct figures *figures);
