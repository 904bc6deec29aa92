/* Finds the core that a pool's load calls for. Pure: the time is passed in. */
#pragma once

#include "common/settings.h"
#include "daemon/registry/demand.h"
#include "daemon/registry/governor.h"
#include "daemon/registry/growth.h"

#define NEED_SLOTS 11 /* five minutes, and the slot that is being filled */
#define NEED_SLOT_NS (30 * SECOND)

struct autoscaler {
    struct demand demand;
    struct growth growth;
    uint32_t highest_needs[NEED_SLOTS]; /* newest first */
    int64_t slot_began_ns;
    uint32_t threads; /* the larger of core and the threads that the pool had */
};

struct proposal {
    uint32_t core;
    const char *reason; /* static; NULL if there is nothing to do */
};

/* Carries on from a core that it did not choose, which counts as a need of this moment. */
void autoscaler_start_from(struct autoscaler *autoscaler, uint32_t core, int64_t now_ns);
/* `settings->min` is at most `sizes.max`. The proposal is between the two. */
struct proposal autoscaler_observe(struct autoscaler *autoscaler,
                                   const struct autoscale_settings *settings, struct sizes sizes,
                                   const struct figures *figures, int64_t now_ns);
/* Says how much of the proposal was put in force. */
void autoscaler_moved(struct autoscaler *autoscaler, uint32_t from, uint32_t to);
