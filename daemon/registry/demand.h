/* How many threads a pool's load calls for, from successive figures. Pure. */
#pragma once

#include "common/figures.h"

/* What happened between two observations. */
struct interval {
    double seconds;
    double arrived, finished, succeeded;
    double run_s;  /* of the finished tasks */
    double busy_s; /* thread-time that went into tasks */
    double started, started_late, waited_s;
    double threads, active, queued; /* at its end */
    bool behind;                    /* tasks lack a thread, and have waited past the target */
};

struct demand_totals {
    uint64_t finished, succeeded, started, shed, present, run_ns, waited_ns;
    double started_late;
};

/* A zeroed one has seen nothing. Sums fade as newer figures come. */
struct demand {
    bool observed, was_behind;
    int64_t observed_ns;
    struct demand_totals totals;
    float arrived, arrival_s;
    float finished, run_s;
    float started, started_late, waited_s;
    float active;         /* smoothed */
    float idle_s;         /* since there last was a task */
    float queue_recent_s; /* for how much longer a queue that was seen counts as recent */
};

/* False if the figures only serve as the base for the next ones. */
bool demand_observe(struct demand *demand, const struct figures *figures, int64_t target_wait_ns,
                    int64_t now_ns, struct interval *interval);
/* Stops counting at twice `max`. */
uint32_t demand_need(const struct demand *demand, const struct interval *interval, uint32_t core,
                     uint32_t max, int64_t target_wait_ns);
/* After a resize, earlier waits say nothing about the pool. */
void demand_forget_waits(struct demand *demand);
/* The mean, or 0 before any task has finished. */
double demand_run_s(const struct demand *demand);
bool demand_is_idle(const struct demand *demand);

/* The weight for a sum of `held` that leaves room for `added`, if it remembers `most`. */
double fading(double held, double added, double most);
