/* A sizer on the loop's clock. */
#pragma once

#include "daemon/registry/sizer.h"
#include "daemon/registry/state.h"

struct sizing {
    struct sizer sizer;
    struct sizes applied;
    bool reversal;      /* why the timer is armed */
    struct timer timer; /* its owner advances the sizing when it fires */
};

/* A request that is not in force yet. */
struct pending {
    int64_t until_ns; /* NEVER if there is none */
    struct sizes target;
    const char *reason;
};

/* Returns whether `applied` has changed. */
bool sizing_advance(struct sizing *sizing, struct loop *loop);
struct pending sizing_pending(const struct sizing *sizing);
json_t *pending_json(const struct registry *registry, struct pending pending);
