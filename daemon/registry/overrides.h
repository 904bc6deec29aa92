/* Pauses and narrowed resources: in force at once, stored as notes, and optionally timed. */
#pragma once

#include "daemon/registry/state.h"

struct override {
    struct registry *registry;
    void (*changed)(struct override *override);
    bool active;
    uint32_t limit;
    struct timer end;
};

void overrides_load(struct registry *registry);
/* Takes in what has changed in a shared store. */
void overrides_follow(struct registry *registry, const struct note *notes);
/* The milliseconds that a timed one has left, or null. */
json_t *override_remaining(const struct override *override);
