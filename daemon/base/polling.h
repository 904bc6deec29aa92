/* Waking a sleeping core costs tens of microseconds. So while work keeps coming, a thread looks for
 * more for a moment before it sleeps. One thread's own; zeroed to start. */
#pragma once

#include "common/yielding.h"

/* After a long stretch of work the next takes longer to come, and a longer look is affordable. */
#define SHORTEST_POLL (250 * MICROSECOND)
#define LONGEST_POLL MILLISECOND
#define POLL_PER_WORK 4

struct polling {
    bool pays; /* the last wait ended before its poll would have */
    int64_t woke_ns, end_ns;
    struct yielder yielder;
};

static inline void polling_begin(struct polling *polling, int64_t now_ns)
{
    int64_t worked_ns = now_ns - polling->woke_ns;
    polling->end_ns = now_ns + MIN(SHORTEST_POLL + POLL_PER_WORK * worked_ns, LONGEST_POLL);
}

/* Lets others run, and returns true; or returns false if it is time to sleep. */
static inline bool polling_goes_on(struct polling *polling, int64_t now_ns)
{
    return polling->pays && now_ns < polling->end_ns &&
           yield_unless_resting(&polling->yielder, now_ns);
}

/* When work has come. */
static inline void polling_end(struct polling *polling, int64_t now_ns)
{
    polling->pays = now_ns < polling->end_ns;
    polling->woke_ns = now_ns;
}
