/* When the next attempt may start: backoff, rate limits and probes. Pure: the time is passed in. */
#pragma once

#include "common/settings.h"

/* The wait after `failures` failed attempts. `random`, from 0 up to 1, lengthens it by up to a
 * quarter, or shortens it where max_backoff would be passed. */
int64_t backoff_ns(const struct retry_settings *retry, uint32_t failures, double random);

/* Spaces starts evenly, so that no span of one period holds more than the rate's count.
 * Zeroed to start. */
struct pacer {
    bool started;
    int64_t slot_ns; /* the slot that the last start used */
};

int64_t pacer_next_ns(const struct pacer *pacer, const struct rate_settings *rate);
void pacer_start(struct pacer *pacer, const struct rate_settings *rate, int64_t now_ns);

/* While open, it lets only probes start. Zeroed, it is closed. */
struct circuit {
    bool open;
    uint32_t failures; /* in a row */
    int64_t interval_ns;
    int64_t next_probe_ns;
};

/* Counts a failure, and opens at `threshold` of them. Returns whether this one opened it. */
bool circuit_fail(struct circuit *circuit, uint32_t threshold, int64_t interval_ns, int64_t now_ns);
int64_t circuit_next_ns(const struct circuit *circuit);
void circuit_start(struct circuit *circuit, int64_t now_ns);
