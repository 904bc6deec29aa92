/* A pool's last minutes, a sample a second. A second in which nothing happens or changes takes no
 * memory. Pure: the time is passed in, as whole seconds of the monotonic clock. */
#pragma once

#include <stdbool.h>

#include "pool/histogram.h"

#define RATE_SECONDS 5

struct levels {
    uint32_t core, max, threads, active, queued, backlog;
    uint32_t waiting; /* could start now, whether in memory or on disk */
};

enum event {
    EVENT_ARRIVAL,
    EVENT_COMPLETION,
    EVENT_REJECTION, /* or discard; not for a shutdown */
    EVENT_FAILURE,
    EVENT_EXPIRY,
    EVENT_CALLER_RUN,
    EVENT_DEADLOCK,
    EVENTS
};

struct durations {
    struct histogram wait, run;
};

/* Since the pool began. */
struct totals {
    uint64_t events[EVENTS];
    struct durations durations;
};

/* What happened in the second before `second`, and the levels at its end. */
struct sample {
    uint32_t second;
    struct levels levels;
    uint32_t events[EVENTS];
    uint32_t attempts;
    float run_s; /* of those attempts together */
    float wait_p95_ms, run_p95_ms;
};

/* Start with only `depth` set. */
struct trace {
    uint32_t depth; /* seconds */
    uint32_t count, capacity;
    struct sample *samples; /* oldest first */
    struct minute *minute;  /* or NULL */
    struct totals totals;   /* at the last record */
};

void trace_record(struct trace *trace, uint32_t second, struct levels levels,
                  const struct totals *totals);
/* Totals are about to rise by this much, which did not happen just now. */
void trace_skip(struct trace *trace, const struct totals *totals);
/* Frees what is too old. Returns whether a later call could free more. */
bool trace_trim(struct trace *trace, uint32_t second);
void trace_clear(struct trace *trace);

struct sample trace_at(const struct trace *trace, int64_t second);

struct span {
    uint64_t events[EVENTS];
    uint64_t attempts;
    double run_s;
};

/* The sum of the `seconds` samples that end with `last`. */
struct span trace_span(const struct trace *trace, int64_t last, int64_t seconds);
/* A second, over the last RATE_SECONDS. */
double trace_rate(const struct trace *trace, uint32_t second, enum event event);
/* Of the attempts that ended in the last 50 to 60 seconds. */
struct durations trace_last_minute(const struct trace *trace, uint32_t second);
