#include "daemon/observe/symptoms.h"

#include <math.h>
#include <stdlib.h>

#define RECENT_SECONDS 3
#define FEWEST_ATTEMPTS 5 /* for a mean that can be trusted */
#define ARRIVAL_PARTS 5
#define LONGEST_PART_SECONDS 12

static double seconds(uint64_t ns)
{
    return (double)ns / SECOND;
}

uint32_t seconds_with_queue(const struct patient *patient, uint32_t most)
{
    uint32_t count = 0;
    while (count < most &&
           trace_at(patient->trace, (int64_t)patient->second - count).levels.waiting)
        count++;
    return count;
}

uint32_t seconds_with_event(const struct patient *patient, enum event event, uint32_t seconds)
{
    uint32_t count = 0;
    for (int64_t ago = 0; ago < seconds; ago++)
        count += trace_at(patient->trace, patient->second - ago).events[event] > 0;
    return count;
}

static struct span last_seconds(const struct patient *patient, int64_t seconds)
{
    return trace_span(patient->trace, patient->second, seconds);
}

static struct span lifetime(const struct patient *patient)
{
    const struct histogram *runs = &patient->figures->run_time;
    return (struct span){.attempts = runs->count, .run_s = seconds(runs->sum_ns)};
}

static double mean_run_s(struct span span)
{
    return span.attempts ? fmax(span.run_s / (double)span.attempts, 1e-9) : 0;
}

/* As few of the last seconds as hold enough attempts. */
static struct span recent_attempts(const struct patient *patient)
{
    for (uint32_t length = RECENT_SECONDS; length < patient->trace->depth; length *= 2) {
        struct span span = last_seconds(patient, length);
        if (span.attempts >= FEWEST_ATTEMPTS)
            return span;
    }
    return lifetime(patient);
}

static double arrivals_in_part(const struct patient *patient, int64_t part, int64_t length)
{
    struct span span = trace_span(patient->trace, patient->second - part * length, length);
    return (double)span.events[EVENT_ARRIVAL] / (double)length;
}

static int ascending(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* The median leaves out a single burst. Bursts that keep coming show in every long part. */
static double steady_arrivals(const struct patient *patient, double run_s)
{
    int64_t length = (int64_t)fmin(fmax(ceil(run_s), 1), LONGEST_PART_SECONDS);
    double parts[ARRIVAL_PARTS], recurring = INFINITY;
    for (int i = 0; i < ARRIVAL_PARTS; i++)
        parts[i] = arrivals_in_part(patient, i, length);
    qsort(parts, ARRIVAL_PARTS, sizeof *parts, ascending);
    for (int i = 0; i < 3; i++)
        recurring = fmin(recurring, arrivals_in_part(patient, i, LONGEST_PART_SECONDS));
    return fmax(parts[ARRIVAL_PARTS / 2], recurring);
}

static bool is_backed_up(const struct patient *patient, double run_s)
{
    double wait_s = seconds(patient->figures->oldest_wait_ns);
    return patient->levels.waiting > 0 && wait_s >= 1 &&
           (wait_s >= 2 * run_s || patient->levels.waiting > 2 * patient->levels.threads);
}

/* With few runs to go by, a long one is suspect only if others wait for it and nothing ends it. */
static double hung_after_s(const struct patient *patient, bool backed_up)
{
    const struct histogram *runs = &patient->figures->run_time;
    double usual_s = fmax(seconds(histogram_quantile(runs, 0.99)), mean_run_s(lifetime(patient)));
    if (patient->embedded && patient->figures->waiting_on_own)
        return INFINITY;
    if (runs->count >= FEWEST_ATTEMPTS)
        return fmax(10 * usual_s, 3);
    if (patient->settings->timeout_ns != NEVER && !patient->embedded)
        return INFINITY;
    return fmax(10 * usual_s, backed_up ? 5 : 600);
}

static uint32_t workers_of(const struct patient *patient, const struct symptoms *symptoms)
{
    const struct levels *levels = &patient->levels;
    bool grows = patient->settings->pool.grow_after_ns != POOL_GROW_ON_FULL_QUEUE ||
                 patient->settings->pool.queue == 0;
    uint32_t workers = grows ? levels->max : MAX(MAX(levels->core, levels->threads), 1);
    if (symptoms->backed_up)
        workers = MAX(levels->threads, 1);
    if (patient->resource.name)
        workers = MIN(workers, levels->active + patient->resource.room);
    return workers - MIN(workers, symptoms->hung);
}

double rate_limit_of(const struct patient *patient)
{
    const struct rate_settings *rate = &patient->settings->rate;
    return rate->starts ? (double)rate->starts / seconds(rate->period_ns) : INFINITY;
}

/* What a pool that has had no rest gets done includes the costs that run times leave out. */
static double capacity_of(const struct patient *patient, const struct symptoms *symptoms)
{
    if (symptoms->halted || symptoms->run_s == 0 || symptoms->workers == 0)
        return 0;
    uint64_t attempts = last_seconds(patient, RECENT_SECONDS).attempts;
    struct levels then = trace_at(patient->trace, (int64_t)patient->second - RECENT_SECONDS).levels;
    bool measured = symptoms->backed_up && then.threads == patient->levels.threads &&
                    attempts >= 10 * (uint64_t)symptoms->workers &&
                    seconds_with_queue(patient, RECENT_SECONDS + 1) > RECENT_SECONDS;
    /* A sample that was taken late holds more than its second's attempts. */
    double done =
        fmin((double)attempts / RECENT_SECONDS, patient->levels.threads / symptoms->run_s);
    return fmin(measured ? done : symptoms->workers / symptoms->run_s, rate_limit_of(patient));
}

static double drain_seconds(double waiting, double capacity, double arrivals)
{
    if (waiting == 0)
        return 0;
    /* A margin below one percent is noise. */
    return 0.99 * capacity > arrivals ? waiting / (capacity - arrivals) : INFINITY;
}

struct symptoms symptoms_of(const struct patient *patient)
{
    struct symptoms symptoms = {.run_s = mean_run_s(recent_attempts(patient))};
    symptoms.backed_up = is_backed_up(patient, symptoms.run_s);
    symptoms.halted =
        patient->removed || patient->paused || patient->breaker_open || patient->outage;
    double limit_s = patient->run_count ? hung_after_s(patient, symptoms.backed_up) : INFINITY;
    for (size_t i = 0; i < patient->run_count; i++) {
        symptoms.hung += seconds(patient->runs_ns[i]) >= limit_s;
        symptoms.longest_s = fmax(symptoms.longest_s, seconds(patient->runs_ns[i]));
    }
    symptoms.workers = workers_of(patient, &symptoms);
    symptoms.capacity = capacity_of(patient, &symptoms);
    symptoms.arrivals = steady_arrivals(patient, symptoms.run_s);
    symptoms.too_early = arrivals_in_part(patient, 0, 1) >= NEARLY * symptoms.capacity &&
                         seconds_with_queue(patient, ARRIVAL_PARTS) < ARRIVAL_PARTS &&
                         seconds_with_event(patient, EVENT_ARRIVAL, 2) == 2;
    symptoms.drain_s = drain_seconds(patient->levels.waiting, symptoms.capacity, symptoms.arrivals);
    return symptoms;
}

/* The mean of every attempt but these, or INFINITY if too few are left. */
static double mean_before(const struct patient *patient, struct span later)
{
    const struct histogram *sampled = &patient->trace->totals.durations.run;
    if (sampled->count < later.attempts + 2 * (uint64_t)FEWEST_ATTEMPTS)
        return INFINITY;
    return mean_run_s((struct span){.attempts = sampled->count - later.attempts,
                                    .run_s = seconds(sampled->sum_ns) - later.run_s});
}

/* The whole seconds of this queue's life in which the pool had far fewer threads. */
static struct slowdown with_fewer_threads(const struct patient *patient, uint32_t queue_seconds)
{
    struct span span = {0};
    uint32_t count = 0, active = 0;
    for (int64_t ago = RECENT_SECONDS; ago + 1 < queue_seconds; ago++) {
        struct sample sample = trace_at(patient->trace, patient->second - ago);
        if (3 * (uint64_t)sample.levels.active > 2 * (uint64_t)patient->levels.active)
            continue;
        count++;
        active = MAX(active, sample.levels.active);
        span.attempts += sample.attempts;
        span.run_s += sample.run_s;
    }
    if (count < 2 || span.attempts < 2 * (uint64_t)FEWEST_ATTEMPTS)
        return (struct slowdown){0};
    return (struct slowdown){mean_run_s(span), active, (double)span.attempts / count};
}

struct slowdown slowdown_of(const struct patient *patient, const struct symptoms *symptoms)
{
    uint32_t queue_seconds = seconds_with_queue(patient, patient->trace->depth);
    struct slowdown fewer = with_fewer_threads(patient, queue_seconds);
    if (fewer.earlier_active && symptoms->run_s >= 1.3 * fewer.earlier_run_s &&
        symptoms->capacity <= 1.15 * fewer.earlier_rate)
        return fewer;
    double usual_s = fmin(mean_before(patient, last_seconds(patient, queue_seconds)),
                          mean_before(patient, recent_attempts(patient)));
    return (struct slowdown){.earlier_run_s = symptoms->run_s >= 3 * usual_s ? usual_s : 0};
}
