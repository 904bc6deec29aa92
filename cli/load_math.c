#include "cli/load_math.h"

#include <math.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/macros.h"

#define ROUNDING_ERROR 1e-9
/* Of a step's arrivals, this share may be left waiting at its end and still be mere jitter. */
#define TOLERATED_SHARE 0.05

double load_mean_between(struct load_runs before, struct load_runs after)
{
    if (after.count <= before.count)
        return fmax(after.mean_ms, SHORTEST_RUN_MS);
    double total_ms = after.mean_ms * (double)after.count - before.mean_ms * (double)before.count;
    return fmax(total_ms / (double)(after.count - before.count), SHORTEST_RUN_MS);
}

double load_capacity(uint64_t threads, double run_ms, double rate_limit)
{
    return fmin((double)threads * 1000 / fmax(run_ms, SHORTEST_RUN_MS), rate_limit);
}

int64_t load_arrival_ns(double rate, uint64_t index)
{
    return (int64_t)fmin(ceil((double)index * SECOND / rate), (double)(NEVER / 2));
}

uint64_t load_arrivals_within(double rate, int64_t elapsed_ns)
{
    return (uint64_t)fmax(ceil(rate * (double)elapsed_ns / SECOND - ROUNDING_ERROR), 1);
}

static int compare(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static double percentile(const double *sorted, size_t count, size_t percent)
{
    return sorted[(count * percent + 99) / 100 - 1];
}

struct load_waits load_summarize(double *waits_ms, size_t count)
{
    if (count == 0)
        return (struct load_waits){NAN, NAN, NAN, NAN};
    qsort(waits_ms, count, sizeof *waits_ms, compare);
    return (struct load_waits){percentile(waits_ms, count, 50), percentile(waits_ms, count, 95),
                               percentile(waits_ms, count, 99), waits_ms[count - 1]};
}

double load_throughput(const struct load_step *step)
{
    return (double)(step->completed - MIN(step->overflowed, step->completed)) / step->seconds;
}

double load_best_throughput(const struct load_step *steps, size_t count)
{
    double best = 0;
    for (size_t i = 0; i < count; i++)
        best = fmax(best, load_throughput(&steps[i]));
    return best;
}

static bool fell_behind(const struct load_step *step, uint64_t threads)
{
    uint64_t waiting = step->unsent + step->unfinished - MIN(step->unfinished, threads);
    return step->rejected || step->overflowed ||
           (double)waiting > TOLERATED_SHARE * (double)step->arrivals;
}

size_t load_knee(const struct load_step *steps, size_t count, uint64_t threads)
{
    size_t knee = 0;
    while (knee < count && !fell_behind(&steps[knee], threads))
        knee++;
    return knee;
}

uint64_t load_queue_for(double throughput, int64_t budget_ms)
{
    return (uint64_t)(throughput * (double)budget_ms / 1000 + ROUNDING_ERROR);
}
