/* Durations, counted in fixed buckets. A zeroed histogram is empty. It has no lock. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HISTOGRAM_BUCKETS 88

/* The longest duration in each bucket, from 10 us to 1 h. The last is INT64_MAX. */
extern const int64_t histogram_bounds_ns[HISTOGRAM_BUCKETS];

struct histogram {
    uint64_t count;
    uint64_t sum_ns;                     /* may wrap; a difference is still right */
    uint64_t buckets[HISTOGRAM_BUCKETS]; /* not cumulative */
};

/* A sample that stands for `weight` durations. A negative one counts as 0. */
void histogram_record(struct histogram *histogram, int64_t duration_ns, uint64_t weight);
void histogram_add(struct histogram *total, const struct histogram *part);
/* Leaves what was recorded since `earlier`. No bucket goes below 0. */
void histogram_subtract(struct histogram *histogram, const struct histogram *earlier);
/* For a fraction such as 0.95, within 13% of the truth from 10 us to 1 h. 0 if empty. */
int64_t histogram_quantile(const struct histogram *histogram, double fraction);
