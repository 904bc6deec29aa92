/* Whether more threads help. Each increase is a trial, and the next one depends on what the added
 * threads did to the thread-time that a success costs. Pure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/registry/demand.h"

struct growth_sample {
    float seconds, busy_s, finished, succeeded;
};

enum growth_phase {
    GROWTH_FREE,
    GROWTH_ON_TRIAL,
    GROWTH_STALLED,
};

enum growth_pace {
    GROWTH_BOLD,
    GROWTH_CAREFUL,
    GROWTH_PROBING,
};

/* A zeroed one is free to grow. */
struct growth {
    enum growth_phase phase;
    enum growth_pace pace;
    struct growth_sample before, recent;
    float busy_before; /* threads, when the trial began */
    float busy_latest; /* threads, in the last interval */
    float unsettled_s; /* until added threads can have finished tasks */
    float stalled_s;   /* how long the stall has lasted */
    float calm_s;      /* since the pool was last behind */
    uint32_t threads_before;
    bool slowing;    /* which, unlike more arrivals, hints at a limit elsewhere */
    unsigned stalls; /* since threads last clearly helped */
};

/* `threads` is the larger of core and the threads that the pool has. */
void growth_observe(struct growth *growth, const struct interval *interval, uint32_t threads);
/* The most threads that it allows now, and why no more. */
uint32_t growth_limit(const struct growth *growth, uint32_t threads, const char **why);
void growth_increased(struct growth *growth, uint32_t from, uint32_t to, double run_s);
/* Forgets trials and stalls, which were about another size or load. */
void growth_reset(struct growth *growth);
