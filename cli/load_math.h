/* The arithmetic of `executorctl load`. No clock, no I/O. Rates are per second. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The daemon's means are whole microseconds, so very short runs can vanish in their rounding. */
#define SHORTEST_RUN_MS 0.001

/* Each is NAN if no task's wait is known. */
struct load_waits {
    double p50_ms, p95_ms, p99_ms, max_ms;
};

/* What became of one step's arrivals. */
struct load_step {
    int percent; /* of the estimated capacity */
    double rate;
    double seconds;
    uint64_t arrivals;
    uint64_t unsent;     /* the answers to earlier submits came too slowly */
    uint64_t rejected;   /* refused, discarded or expired */
    uint64_t completed;  /* before the step ended */
    uint64_t unfinished; /* when the step ended */
    uint64_t failed;     /* among the completed and the unfinished */
    uint64_t overflowed; /* went to another executor, and are counted above as well */
    struct load_waits waits;
};

/* The attempts that have ended since the daemon started. */
struct load_runs {
    uint64_t count;
    double mean_ms;
};

/* The mean of those that ended between two readings; without any, of them all. */
double load_mean_between(struct load_runs before, struct load_runs after);
/* `rate_limit` is INFINITY if there is none. */
double load_capacity(uint64_t threads, double run_ms, double rate_limit);

/* Arrival 0 is at the step's start, and the rest follow evenly. */
int64_t load_arrival_ns(double rate, uint64_t index);
/* How many arrive in the first `elapsed_ns`, not counting one at its very end. */
uint64_t load_arrivals_within(double rate, int64_t elapsed_ns);

/* Sorts `waits_ms`. */
struct load_waits load_summarize(double *waits_ms, size_t count);

/* The executor's own completions. */
double load_throughput(const struct load_step *step);
double load_best_throughput(const struct load_step *steps, size_t count);
/* The index of the first step that the executor did not keep up with, or `count`. */
size_t load_knee(const struct load_step *steps, size_t count, uint64_t threads);
/* The longest queue whose last task still starts within the budget. */
uint64_t load_queue_for(double throughput, int64_t budget_ms);
