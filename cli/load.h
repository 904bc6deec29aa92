/* What the parts of `executorctl load` share. A function that returns an int gives an exit status,
 * and has reported why if that is not 0. */
#pragma once

#include "cli/invocation.h"
#include "cli/load_math.h"
#include "common/buffer.h"

#define LOAD_STEPS 4

struct load {
    const struct invocation *run;
    const char *name;
    struct slice payload;
    int64_t step_ms, budget_ms;

    /* From the executor's status. */
    bool durable;
    bool holds_callers; /* when it is full, the answer to a submit waits */
    uint64_t threads;   /* the most tasks that can run at once */
    uint64_t core, queue, overflowed;
    struct load_runs runs;
    double recent_run_ms; /* NAN if no task has run lately */
    double rate_limit;

    double run_ms; /* what the estimate rests on */
    double capacity;
    struct load_step steps[LOAD_STEPS];
    size_t steps_done;
};

/* load_tasks.c */

/* executor_submit_batch() for tasks that it fills in. They expire `life_ms` and a margin from now,
 * in case nobody is left to cancel them. */
enum executor_code load_submit(const struct load *load, int64_t life_ms,
                               struct executor_submission *tasks, size_t count);
/* Runs `count` tasks at once, and fails if an attempt does. Leaves nothing behind. */
int load_try_tasks(const struct load *load, size_t count);
/* Ends these tasks, newest first: cancels those that wait or have failed, and gives running ones a
 * step's length to finish. Adds to *failed for each whose attempt failed. */
int load_clear_away(const struct load *load, const int64_t *ids, size_t count, uint64_t *failed);

/* load_step.c */

/* Sends tasks at step->rate, and fills in the counts and waits. Leaves nothing behind. */
int load_run_step(const struct load *load, struct load_step *step);

/* load_report.c */

void load_print_plan(const struct load *load);
void load_print_step(const struct load_step *step);
void load_print_verdict(const struct load *load);
void load_print_json(const struct load *load);
