/* For a thread that polls: whoever it waits for may need its core. But on a core that others want
 * too, a yield loses a whole time slice, so a slow one is followed by a rest from yielding. */
#pragma once

#include <sched.h>
#include <stdbool.h>

#include "common/clock.h"
#include "common/macros.h"

#define SLOW_YIELD (150 * MICROSECOND)
#define REST_PER_SLOW_YIELD 32 /* times its length */

/* Zeroed to start. */
struct yielder {
    int64_t rest_end_ns;
};

/* Returns whether it has let others run. */
static inline bool yield_unless_resting(struct yielder *yielder, int64_t now_ns)
{
    if (now_ns < yielder->rest_end_ns)
        return false;
    sched_yield();
    int64_t resumed_ns = clock_now_ns();
    if (resumed_ns - now_ns > SLOW_YIELD)
        yielder->rest_end_ns =
            resumed_ns + MIN(REST_PER_SLOW_YIELD * (resumed_ns - now_ns), SECOND);
    return true;
}
