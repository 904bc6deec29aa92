#include "tests/unit/registry/simulator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/macros.h"

#define QUEUE_SIZE 100000
#define MOST_THREADS 2048
#define KEEP_ALIVE_S 60
#define WAIT_BINS 1000 /* of a millisecond each; the last takes the rest */

struct running {
    double start, end;
    bool fails;
};

struct waits {
    unsigned count, bins[WAIT_BINS];
};

struct model {
    const struct scenario *scenario;
    unsigned short random[3];
    double now;
    struct sizer sizer;
    uint32_t core;
    int direction;
    struct figures figures;
    double arrivals[QUEUE_SIZE]; /* a ring */
    size_t head;
    struct running running[MOST_THREADS]; /* a heap by end */
    double last_used[MOST_THREADS];       /* the most recently idle thread gets the next task */
    double downstream_free[MOST_THREADS];
    struct waits all, minute;
    struct outcome outcome;
};

static int64_t ns_of(double seconds)
{
    return llround(seconds * SECOND);
}

static double exponential(struct model *model, double mean)
{
    return -mean * log(1 - erand48(model->random));
}

static bool in_trouble(const struct model *model)
{
    return model->now >= model->scenario->trouble_from_s &&
           model->now < model->scenario->trouble_until_s;
}

static void add_wait(struct waits *waits, double wait_s)
{
    waits->count++;
    waits->bins[(size_t)fmin(wait_s * 1000, WAIT_BINS - 1)]++;
}

static double p95_of(const struct waits *waits)
{
    size_t bin = 0;
    for (double seen = waits->bins[0]; seen < 0.95 * waits->count;)
        seen += waits->bins[++bin];
    return (double)(bin + 1) / 1000;
}

static void record(struct model *model, struct histogram *histogram, double seconds)
{
    unsigned weight = MAX(model->scenario->sample, 1);
    if (weight == 1 || erand48(model->random) * weight < 1)
        histogram_record(histogram, ns_of(seconds), weight);
}

static double end_at_downstream(struct model *model, double run_s)
{
    double *soonest = model->downstream_free;
    for (unsigned i = 1; i < model->scenario->downstream; i++)
        if (model->downstream_free[i] < *soonest)
            soonest = &model->downstream_free[i];
    return *soonest = fmax(*soonest, model->now) + run_s;
}

static struct running plan_run(struct model *model)
{
    const struct scenario *scenario = model->scenario;
    double now = model->now;
    double run_s = scenario->steady_runs ? scenario->run_s * (0.8 + 0.4 * erand48(model->random))
                                         : exponential(model, scenario->run_s);
    if (!in_trouble(model))
        return (struct running){now, now + run_s, false};
    if (scenario->timeout_s > 0)
        return (struct running){now, now + scenario->timeout_s, true};
    if (scenario->downstream)
        return (struct running){now, end_at_downstream(model, run_s), false};
    return (struct running){now, now + run_s * scenario->slowdown, false};
}

static void start_task(struct model *model)
{
    double arrival = model->arrivals[model->head++ % QUEUE_SIZE], wait_s = model->now - arrival;
    model->figures.queued--;
    record(model, &model->figures.queue_wait, wait_s);
    if (fmod(arrival, model->scenario->step_every_s ?: INFINITY) >= 5) {
        add_wait(&model->all, wait_s);
        add_wait(&model->minute, wait_s);
    }
    struct running run = plan_run(model);
    size_t at = model->figures.active++;
    for (; at > 0 && model->running[(at - 1) / 2].end > run.end; at = (at - 1) / 2)
        model->running[at] = model->running[(at - 1) / 2];
    model->running[at] = run;
}

static void dispatch(struct model *model)
{
    struct figures *figures = &model->figures;
    while (figures->queued > 0 && figures->active < MAX(figures->threads, model->core)) {
        start_task(model);
        figures->threads = MAX(figures->threads, figures->active);
    }
}

static void finish_task(struct model *model)
{
    struct running *heap = model->running;
    record(model, &model->figures.run_time, model->now - heap->start);
    model->figures.failed += heap->fails;
    model->figures.succeeded += !heap->fails;
    size_t count = --model->figures.active, at = 0;
    model->last_used[count] = model->now;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].end < heap[child].end;
        if (heap[child].end >= heap[count].end)
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
}

static void admit_task(struct model *model)
{
    struct figures *figures = &model->figures;
    if (figures->queued == QUEUE_SIZE) {
        figures->rejected_capacity++;
        return;
    }
    figures->submitted++;
    model->arrivals[(model->head + figures->queued++) % QUEUE_SIZE] = model->now;
    if (figures->threads < model->core)
        model->last_used[figures->threads++] = model->now;
}

static uint32_t choose_core(struct model *model)
{
    struct figures *figures = &model->figures;
    if (model->scenario->sizing == SIZED_AT_MAX)
        return model->scenario->max;
    uint32_t tenth = MAX(model->core / 10, 1);
    if (model->scenario->sizing == SIZED_BY_QUEUE_DEPTH)
        return figures->queued ? MIN(model->core + tenth, model->scenario->max)
                               : MAX(model->core - tenth, 2);
    double oldest = figures->queued ? model->arrivals[model->head % QUEUE_SIZE] : model->now;
    figures->oldest_wait_ns = ns_of(model->now - oldest);
    sizer_observe(&model->sizer, figures, ns_of(model->now));
    sizer_advance(&model->sizer, ns_of(model->now));
    return sizer_current(&model->sizer).core;
}

static void resize(struct model *model)
{
    struct outcome *outcome = &model->outcome;
    uint32_t core = choose_core(model);
    int direction = (core > model->core) - (core < model->core);
    outcome->reversals += direction * model->direction < 0;
    model->direction = direction ?: model->direction;
    model->core = core;
    if (model->now >= model->scenario->seconds / 3)
        outcome->highest_core = MAX(outcome->highest_core, core);
    if (in_trouble(model)) {
        outcome->highest_core_in_trouble = MAX(outcome->highest_core_in_trouble, core);
        outcome->reason_in_trouble = sizer_reason(&model->sizer);
    }
}

static void end_second(struct model *model)
{
    struct figures *figures = &model->figures;
    struct outcome *outcome = &model->outcome;
    outcome->thread_seconds += (double)figures->threads;
    resize(model);
    if (model->scenario->sizing == SIZED_BY_QUEUE_DEPTH)
        figures->threads = model->core;
    while (figures->threads > MAX(model->core, figures->active) &&
           model->now - model->last_used[figures->threads - 1] >= KEEP_ALIVE_S)
        figures->threads--;
    if (fmod(model->now, 60) == 0) {
        outcome->last_minute_p95_s = p95_of(&model->minute);
        outcome->worst_minute_p95_s = fmax(outcome->worst_minute_p95_s, outcome->last_minute_p95_s);
        model->minute = (struct waits){0};
    }
}

/* The rate holds for the second that ends at `end`, and arrivals are a Poisson process. */
static void run_second(struct model *model, double end)
{
    const struct scenario *scenario = model->scenario;
    unsigned bunch = MAX(scenario->bunch, 1);
    double gap_s = bunch * scenario->run_s / fmax(scenario->load(scenario, model->now), 1e-12);
    double arrival = model->now + exponential(model, gap_s);
    for (;;) {
        dispatch(model);
        double finish = model->figures.active ? model->running->end : INFINITY;
        model->now = fmin(fmin(arrival, finish), end);
        if (model->now == end)
            return;
        if (finish <= arrival) {
            finish_task(model);
            continue;
        }
        for (unsigned i = 0; i < bunch; i++)
            admit_task(model);
        arrival += exponential(model, gap_s);
    }
}

struct outcome simulate(const struct scenario *scenario)
{
    struct settings settings = {
        .pool = {.core = 2, .max = scenario->max},
        .cooldown_ns = 30 * SECOND,
        .autoscale = {.on = true, .min = 2, .target_wait_ns = ns_of(TARGET_WAIT_S)},
    };
    struct model *model = calloc(1, sizeof *model);
    if (!model || scenario->max > MOST_THREADS)
        abort();
    model->scenario = scenario;
    model->random[1] = scenario->seed;
    model->random[2] = scenario->seed * 40503;
    model->core = settings.pool.core;
    sizer_init(&model->sizer, &settings, 0);
    resize(model);
    while (model->now < scenario->seconds) {
        run_second(model, model->now + 1);
        end_second(model);
    }
    struct outcome outcome = model->outcome;
    outcome.p95_wait_s = p95_of(&model->all);
    free(model);
    return outcome;
}
