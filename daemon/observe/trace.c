#include "daemon/observe/trace.h"

#include "common/clock.h"
#include "daemon/base/memory.h"

#define PARTS 6
#define PART_SECONDS 10
#define MOST_SPARE_SAMPLES 16

/* Half the size of a histogram, which is ample for a part. Every pool in use has twelve. */
struct narrow {
    uint64_t sum_ns;
    uint32_t buckets[HISTOGRAM_BUCKETS];
};

struct part {
    uint32_t number; /* second / PART_SECONDS */
    struct narrow wait, run;
};

struct minute {
    struct part parts[PARTS];
};

static void add_to_narrow(struct narrow *total, const struct histogram *fresh)
{
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        total->buckets[i] = MIN(total->buckets[i] + fresh->buckets[i], UINT32_MAX);
    total->sum_ns += fresh->sum_ns;
}

static void add_from_narrow(struct histogram *total, const struct narrow *part)
{
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        total->buckets[i] += part->buckets[i];
        total->count += part->buckets[i];
    }
    total->sum_ns += part->sum_ns;
}

static void durations_add(struct durations *total, const struct durations *part)
{
    histogram_add(&total->wait, &part->wait);
    histogram_add(&total->run, &part->run);
}

static void add_to_minute(struct trace *trace, uint32_t second, const struct durations *fresh)
{
    struct minute *minute = trace->minute = trace->minute ?: NEW(struct minute);
    uint32_t number = second / PART_SECONDS;
    struct part *part = &minute->parts[number % PARTS];
    if (part->number != number)
        *part = (struct part){.number = number};
    add_to_narrow(&part->wait, &fresh->wait);
    add_to_narrow(&part->run, &fresh->run);
}

struct durations trace_last_minute(const struct trace *trace, uint32_t second)
{
    struct durations total = {0};
    for (size_t i = 0; trace->minute && i < PARTS; i++) {
        const struct part *part = &trace->minute->parts[i];
        if (second / PART_SECONDS - part->number >= PARTS)
            continue;
        add_from_narrow(&total.wait, &part->wait);
        add_from_narrow(&total.run, &part->run);
    }
    return total;
}

/* How many samples are from this second or before. */
static uint32_t count_until(const struct trace *trace, int64_t second)
{
    uint32_t low = 0, high = trace->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (trace->samples[middle].second <= second)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The newest of those that are too old stays, for the levels that followed it. */
static void refit(struct trace *trace, uint32_t second)
{
    uint32_t old = count_until(trace, (int64_t)second - trace->depth);
    if (old > 1) {
        trace->count -= old - 1;
        memmove(trace->samples, trace->samples + old - 1, trace->count * sizeof(struct sample));
    }
    trace->capacity = trace->count + MIN(trace->count + 1, MOST_SPARE_SAMPLES);
    trace->samples = must(reallocarray(trace->samples, trace->capacity, sizeof(struct sample)));
}

static float p95_ms(const struct histogram *histogram)
{
    return (float)histogram_quantile(histogram, 0.95) / MILLISECOND;
}

static void take_durations(struct trace *trace, struct sample *sample, struct durations fresh)
{
    histogram_subtract(&fresh.wait, &trace->totals.durations.wait);
    histogram_subtract(&fresh.run, &trace->totals.durations.run);
    if (fresh.run.count == 0 && fresh.wait.count == 0)
        return;
    sample->attempts = MIN(fresh.run.count, UINT32_MAX);
    sample->run_s = (float)fresh.run.sum_ns / SECOND;
    sample->wait_p95_ms = p95_ms(&fresh.wait);
    sample->run_p95_ms = p95_ms(&fresh.run);
    add_to_minute(trace, sample->second, &fresh);
}

void trace_record(struct trace *trace, uint32_t second, struct levels levels,
                  const struct totals *totals)
{
    struct sample sample = {second, .levels = levels};
    take_durations(trace, &sample, totals->durations);
    bool eventful = sample.attempts > 0;
    for (size_t i = 0; i < EVENTS; i++) {
        uint64_t before = MIN(trace->totals.events[i], totals->events[i]);
        sample.events[i] = MIN(totals->events[i] - before, UINT32_MAX);
        eventful |= sample.events[i] > 0;
    }
    trace->totals = *totals;
    if (!eventful && trace->count &&
        memcmp(&trace->samples[trace->count - 1].levels, &levels, sizeof levels) == 0)
        return;
    if (trace->count == trace->capacity)
        refit(trace, second);
    trace->samples[trace->count++] = sample;
}

void trace_skip(struct trace *trace, const struct totals *totals)
{
    for (size_t i = 0; i < EVENTS; i++)
        trace->totals.events[i] += totals->events[i];
    durations_add(&trace->totals.durations, &totals->durations);
}

bool trace_trim(struct trace *trace, uint32_t second)
{
    refit(trace, second);
    if (trace_last_minute(trace, second).run.count == 0) {
        free(trace->minute);
        trace->minute = NULL;
    }
    return trace->count > 1 || trace->minute;
}

void trace_clear(struct trace *trace)
{
    free(trace->samples);
    free(trace->minute);
    *trace = (struct trace){.depth = trace->depth};
}

struct sample trace_at(const struct trace *trace, int64_t second)
{
    uint32_t count = count_until(trace, second);
    if (count && trace->samples[count - 1].second == second)
        return trace->samples[count - 1];
    struct sample quiet = {.second = MAX(second, 0)};
    if (count)
        quiet.levels = trace->samples[count - 1].levels;
    else if (trace->count)
        quiet.levels =
            (struct levels){trace->samples->levels.core, .max = trace->samples->levels.max};
    return quiet;
}

struct span trace_span(const struct trace *trace, int64_t last, int64_t seconds)
{
    struct span span = {0};
    uint32_t end = count_until(trace, last);
    for (uint32_t i = count_until(trace, last - seconds); i < end; i++) {
        const struct sample *sample = &trace->samples[i];
        for (size_t event = 0; event < EVENTS; event++)
            span.events[event] += sample->events[event];
        span.attempts += sample->attempts;
        span.run_s += sample->run_s;
    }
    return span;
}

double trace_rate(const struct trace *trace, uint32_t second, enum event event)
{
    return (double)trace_span(trace, second, RATE_SECONDS).events[event] / RATE_SECONDS;
}
