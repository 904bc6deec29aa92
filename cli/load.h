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
    uint64_t threads; /* the most tasks that can run at once */
    uint64_t queue, overflowed;
    double run_ms; /* NAN before any task has run */
    double rate_limit;

    double capacity;
    struct load_step steps[LOAD_STEPS];
    size_t steps_done;
};

/* load_tasks.c */

/* A task that expires `life_ms` and a margin from now, in case nobody is left to cancel it. */
struct executor_submit_options load_task_options(const struct load *load, int64_t life_ms);
/* Runs one task, and fails if its first attempt does. Leaves nothing behind. */
int load_try_task(const struct load *load);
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
