/* Watching a flag for a moment before going to sleep on it, but only while that pays: each poll in
 * vain doubles the number of chances that are passed up. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "common/yielding.h"

/* A little more than it takes a caller to wake up to one result and submit again. */
#define POOL_POLL_NS (60 * MICROSECOND)
/* Two threads on cores of their own answer each other sooner. */
#define POOL_POLL_WITHOUT_YIELD_NS (5 * MICROSECOND)
#define POOL_MAX_POLL_PENALTY 64

struct pool_poller {
    uint32_t to_skip;
    uint32_t penalty;
};

static inline bool pool_poller_tries(struct pool_poller *poller)
{
    if (poller->to_skip == 0)
        return true;
    poller->to_skip--;
    return false;
}

/* Returns the time. */
static inline int64_t pool_spin_until(int64_t end_ns)
{
    int64_t now_ns;
    while ((now_ns = clock_now_ns()) < end_ns)
        continue;
    return now_ns;
}

/* Whether the flag was set in time. Without a `yielder` it keeps the core. */
static inline bool pool_poll(atomic_bool *flag, struct yielder *yielder)
{
    int64_t began_ns = clock_now_ns(), now_ns;
    while (!atomic_load(flag) && (now_ns = clock_now_ns()) - began_ns < POOL_POLL_NS)
        if (yielder && now_ns - began_ns > POOL_POLL_WITHOUT_YIELD_NS)
            yield_unless_resting(yielder, now_ns);
    return atomic_load(flag);
}

static inline void pool_poller_learn(struct pool_poller *poller, bool paid)
{
    poller->penalty = paid ? 0 : MIN(2 * poller->penalty + 1, POOL_MAX_POLL_PENALTY);
    poller->to_skip = poller->penalty;
}
