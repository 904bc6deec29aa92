#include "pool/histogram.h"

#include "common/clock.h"
#include "common/macros.h"

const int64_t histogram_bounds_ns[HISTOGRAM_BUCKETS] = {
    10 * MICROSECOND,
    25 * MICROSECOND,
    50 * MICROSECOND,
    100 * MICROSECOND,
    250 * MICROSECOND,
    500 * MICROSECOND,
    MILLISECOND,
    2500 * MICROSECOND,
    5 * MILLISECOND,
    10 * MILLISECOND,
    25 * MILLISECOND,
    50 * MILLISECOND,
    100 * MILLISECOND,
    250 * MILLISECOND,
    500 * MILLISECOND,
    SECOND,
    2500 * MILLISECOND,
    5 * SECOND,
    10 * SECOND,
    30 * SECOND,
    MINUTE,
    5 * MINUTE,
    15 * MINUTE,
    HOUR,
    NEVER,
};

void histogram_record(struct histogram *histogram, int64_t duration_ns, uint64_t weight)
{
    size_t bucket = 0;
    while (duration_ns > histogram_bounds_ns[bucket])
        bucket++;
    histogram->buckets[bucket] += weight;
    histogram->count += weight;
    histogram->sum_ns += (uint64_t)MAX(duration_ns, 0) * weight;
}

void histogram_add(struct histogram *total, const struct histogram *part)
{
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        total->buckets[i] += part->buckets[i];
    total->count += part->count;
    total->sum_ns += part->sum_ns;
}

void histogram_subtract(struct histogram *histogram, const struct histogram *earlier)
{
    histogram->count = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        histogram->buckets[i] -= MIN(histogram->buckets[i], earlier->buckets[i]);
        histogram->count += histogram->buckets[i];
    }
    histogram->sum_ns = histogram->count ? histogram->sum_ns - earlier->sum_ns : 0;
}

int64_t histogram_quantile(const struct histogram *histogram, double fraction)
{
    if (histogram->count == 0)
        return 0;
    double rank = MAX(MIN(fraction, 1.0), 0.0) * (double)histogram->count;
    int64_t lower_ns = 0;
    for (size_t i = 0; i + 1 < HISTOGRAM_BUCKETS; i++) {
        double inside = (double)histogram->buckets[i];
        if (inside > 0 && rank <= inside)
            return lower_ns +
                   (int64_t)((double)(histogram_bounds_ns[i] - lower_ns) * rank / inside);
        rank -= inside;
        lower_ns = histogram_bounds_ns[i];
    }
    return lower_ns;
}
