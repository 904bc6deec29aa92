/* What one instance of an embedded executor reports to the daemon. Needs pool/ at link time. */
#pragma once

#include "common/buffer.h"
#include "pool/histogram.h"

#define FIGURES_MOST_BUSY 512
#define FIGURES_FIELDS 15

struct busy_thread {
    int32_t id;     /* as the service's gettid() gives it */
    int64_t run_ns; /* how long its task has run */
};

struct figures {
    uint64_t threads;
    uint64_t active;
    uint64_t queued;
    uint64_t oldest_wait_ns;
    uint64_t waiting_on_own; /* threads whose task waits for a future of the same pool */

    /* Since the pool was opened. A submitted task ends as succeeded, failed, cancelled, discarded
     * or expired; a rejected one is not counted as submitted. */
    uint64_t submitted;
    uint64_t succeeded;
    uint64_t failed;
    uint64_t cancelled;
    uint64_t rejected_capacity;
    uint64_t rejected_shutdown;
    uint64_t discarded;
    uint64_t expired;
    uint64_t caller_runs;
    uint64_t deadlocks;

    /* Sampled when tasks are many, so their counts are estimates. */
    struct histogram queue_wait;
    struct histogram run_time;

    size_t busy_count;
    struct busy_thread busy[FIGURES_MOST_BUSY];
};

enum figure_kind {
    FIGURE_GAUGE,
    FIGURE_COUNTER,
};

struct figure_field {
    const char *name; /* the member's */
    enum figure_kind kind;
    size_t offset;
    const char *help;
};

extern const struct figure_field figures_fields[FIGURES_FIELDS];

/* At most INT64_MAX in figures that were parsed or added up. */
uint64_t figures_get(const struct figures *figures, const struct figure_field *field);

void figures_format(struct buffer *out, const struct figures *figures);
/* Takes only what figures_format() writes, and leaves `figures` alone otherwise. */
bool figures_parse(struct slice text, struct figures *figures);
/* Sums all but oldest_wait_ns, which is the larger, and the busy threads, which stay total's. */
void figures_add(struct figures *total, const struct figures *part);
/* Leaves the counters and histograms of what has happened since `earlier`. */
void figures_subtract(struct figures *figures, const struct figures *earlier);
