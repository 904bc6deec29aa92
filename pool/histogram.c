#include "pool/histogram.h"

#include "common/clock.h"
#include "common/macros.h"

#define DECADE(first)                                                                              \
    (first), (first)*125 / 100, (first)*160 / 100, (first)*2, (first)*250 / 100,                   \
        (first)*315 / 100, (first)*4, (first)*5, (first)*630 / 100, (first)*8

/* clang-format off */
const int64_t histogram_bounds_ns[HISTOGRAM_BUCKETS] = {
    DECADE(10 * MICROSECOND), DECADE(100 * MICROSECOND), DECADE(MILLISECOND),
    DECADE(10 * MILLISECOND), DECADE(100 * MILLISECOND), DECADE(SECOND),
    10 * SECOND, 12 * SECOND, 15 * SECOND, 19 * SECOND, 24 * SECOND, 30 * SECOND, 38 * SECOND,
    48 * SECOND, MINUTE, 75 * SECOND, 95 * SECOND, 2 * MINUTE, 150 * SECOND, 190 * SECOND,
    4 * MINUTE, 5 * MINUTE, 6 * MINUTE, 450 * SECOND, 570 * SECOND, 12 * MINUTE, 15 * MINUTE,
    19 * MINUTE, 24 * MINUTE, 30 * MINUTE, 38 * MINUTE, 48 * MINUTE, HOUR, NEVER,
};
/* clang-format on */

static size_t bucket_of(int64_t duration_ns)
{
    size_t first = 0;
    for (size_t left = HISTOGRAM_BUCKETS; left > 1; left -= left / 2)
        first += duration_ns > histogram_bounds_ns[first + left / 2 - 1] ? left / 2 : 0;
    return first;
}

/* The harmonic mean of the bounds is off by the same share from both. */
static int64_t middle_of(size_t bucket)
{
    double upper = (double)histogram_bounds_ns[bucket];
    if (bucket == 0)
        return (int64_t)(upper / 2);
    double lower = (double)histogram_bounds_ns[bucket - 1];
    return (int64_t)(2 * lower * upper / (lower + upper));
}

void histogram_record(struct histogram *histogram, int64_t duration_ns, uint64_t weight)
{
    histogram->buckets[bucket_of(duration_ns)] += weight;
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
    for (size_t i = 0; i + 1 < HISTOGRAM_BUCKETS; i++) {
        double inside = (double)histogram->buckets[i];
        if (inside > 0 && rank <= inside)
            return middle_of(i);
        rank -= inside;
    }
    return HOUR;
}
