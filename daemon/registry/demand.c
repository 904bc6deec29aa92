#include "daemon/registry/demand.h"

#include <math.h>

#include "common/clock.h"
#include "common/macros.h"

#define LATE_SHARE 0.05 /* of tasks, that may wait past the target */
#define SPARE 1.05      /* for load that grows inside the dead band */
#define DRAIN_S 1.0     /* a late queue should be gone in this time */
#define TASKS_REMEMBERED 200.0
#define MEMORY_S 30.0
#define SMOOTHING_S 10.0
#define SHORTEST_INTERVAL (100 * MILLISECOND)

static double seconds_of(double ns)
{
    return ns / SECOND;
}

static double count_above(const struct histogram *histogram, int64_t limit_ns)
{
    double count = 0;
    for (size_t i = 1; i < HISTOGRAM_BUCKETS; i++) {
        double lower = histogram_bounds_ns[i - 1], upper = histogram_bounds_ns[i];
        double share = (upper - (double)limit_ns) / (upper - lower);
        count += (double)histogram->buckets[i] * fmin(fmax(share, 0), 1);
    }
    return count;
}

static struct demand_totals totals_of(const struct figures *figures, int64_t target_wait_ns)
{
    return (struct demand_totals){
        .finished = figures->run_time.count,
        .succeeded = figures->succeeded,
        .started = figures->queue_wait.count,
        .shed = figures->rejected_capacity + figures->discarded + figures->expired,
        .present = figures->active + figures->queued,
        .run_ns = figures->run_time.sum_ns,
        .waited_ns = figures->queue_wait.sum_ns,
        .started_late = count_above(&figures->queue_wait, target_wait_ns),
    };
}

static bool restarted(const struct demand_totals *before, const struct demand_totals *after)
{
    return after->finished < before->finished || after->succeeded < before->succeeded ||
           after->started < before->started || after->shed < before->shed;
}

static struct interval interval_between(const struct demand_totals *before,
                                        const struct demand_totals *after,
                                        const struct figures *figures, double seconds)
{
    struct interval interval = {
        .seconds = seconds,
        .finished = after->finished - before->finished,
        .succeeded = after->succeeded - before->succeeded,
        .run_s = seconds_of(after->run_ns - before->run_ns),
        .started = after->started - before->started,
        .started_late = fmax(after->started_late - before->started_late, 0),
        .waited_s = seconds_of(after->waited_ns - before->waited_ns),
        .threads = figures->threads,
        .active = figures->active,
        .queued = figures->queued,
    };
    /* Not `submitted`, which misses retries and counts tasks that are not yet due. */
    double shed = figures->active >= figures->threads ? after->shed - before->shed : 0;
    interval.arrived =
        fmax(interval.finished + shed + (double)after->present - (double)before->present, 0);
    /* Short tasks are best measured by their run times, and long ones by a count of threads. */
    interval.busy_s = interval.finished >= 4 * interval.active * seconds
                          ? fmin(interval.run_s, interval.threads * seconds)
                          : interval.active * seconds;
    return interval;
}

double fading(double held, double added, double most)
{
    return held > 0 ? fmin(fmax(most - added, 0) / held, 1) : 1;
}

/* A long average while the rate holds, which starts again when chance cannot explain a count. */
static void learn_arrivals(struct demand *demand, const struct interval *interval)
{
    double expected = demand->arrived * interval->seconds / fmax(demand->arrival_s, 1e-3);
    double memory_s = fmax(MEMORY_S, 2 * demand_run_s(demand));
    double weight = fading(demand->arrival_s, interval->seconds, memory_s);
    if (fabs(interval->arrived - expected) > 4.5 * sqrt(expected) + 2)
        weight = 0;
    demand->arrived = demand->arrived * weight + interval->arrived;
    demand->arrival_s = demand->arrival_s * weight + interval->seconds;
}

static void learn(struct demand *demand, const struct interval *interval)
{
    learn_arrivals(demand, interval);
    double weight = fmax(fading(demand->finished, interval->finished, TASKS_REMEMBERED),
                         exp(-2 * interval->seconds / MEMORY_S));
    demand->finished = demand->finished * weight + interval->finished;
    demand->run_s = demand->run_s * weight + interval->run_s;

    weight = exp(-interval->seconds / SMOOTHING_S);
    /* The waits of a backlog are about the size that let it build up. */
    if (!demand->was_behind) {
        demand->started = demand->started * weight + interval->started;
        demand->started_late = demand->started_late * weight + interval->started_late;
        demand->waited_s = demand->waited_s * weight + interval->waited_s;
    }
    demand->was_behind = interval->behind;
    demand->active = demand->active * weight + interval->active * (1 - weight);

    bool idle = interval->finished + interval->active + interval->queued == 0;
    demand->idle_s = idle ? demand->idle_s + interval->seconds : 0;
    demand->queue_recent_s =
        interval->queued > 0 ? MEMORY_S : demand->queue_recent_s - interval->seconds;
    if (demand_is_idle(demand)) {
        demand_forget_waits(demand);
        demand->arrived = demand->arrival_s = demand->active = demand->queue_recent_s = 0;
    }
}

bool demand_observe(struct demand *demand, const struct figures *figures, int64_t target_wait_ns,
                    int64_t now_ns, struct interval *interval)
{
    int64_t elapsed_ns = now_ns - demand->observed_ns;
    if (demand->observed && elapsed_ns < SHORTEST_INTERVAL)
        return false;
    struct demand_totals before = demand->totals;
    demand->totals = totals_of(figures, target_wait_ns);
    bool comparable = demand->observed && !restarted(&before, &demand->totals);
    demand->observed = true;
    demand->observed_ns = now_ns;
    if (!comparable)
        return false;

    /* Observations pause while a pool is idle, so what they find afterwards is new. */
    if (demand_is_idle(demand))
        elapsed_ns = MIN(elapsed_ns, SECOND);
    *interval = interval_between(&before, &demand->totals, figures, seconds_of(elapsed_ns));
    interval->behind = figures->queued > 0 && figures->oldest_wait_ns > (uint64_t)target_wait_ns;
    learn(demand, interval);
    return true;
}

/* The fewest threads with which an M/M/c queue meets the target, by Erlang's formulas. `load` is
 * the mean number of busy threads, and `patience` the target wait in run times. */
static uint32_t threads_for(double load, double patience, uint32_t most)
{
    if (load == 0)
        return 0;
    double blocking = 1;
    for (uint32_t threads = 1; threads < most; threads++) {
        blocking = load * blocking / (threads + load * blocking);
        if (threads <= load)
            continue;
        double waiting = threads * blocking / (threads - load * (1 - blocking));
        if (waiting * exp((load - threads) * patience) <= LATE_SHARE)
            return threads;
    }
    return most;
}

static double offered_load(const struct demand *demand)
{
    /* A rate that has lasted less than a run time may never build up its whole load. */
    double run_s = fmin(demand_run_s(demand), demand->arrival_s + 1);
    return fmax(demand->arrived / fmax(demand->arrival_s, 1e-3) * run_s, demand->active);
}

/* Tasks that come in bunches wait longer than the formula says. Waits count only if tasks were seen
 * to lack a thread, since they also wait for rate limits and resources. */
static double need_by_waits(const struct demand *demand, const struct interval *interval,
                            uint32_t core, double target_s)
{
    if (demand->queue_recent_s <= 0)
        return 0;
    if (interval->started_late > 0 && demand->started_late > 2 * LATE_SHARE * demand->started + 2)
        return 1.2 * core;
    return demand->waited_s > demand->started * target_s / 8 ? core : 0;
}

uint32_t demand_need(const struct demand *demand, const struct interval *interval, uint32_t core,
                     uint32_t max, int64_t target_wait_ns)
{
    double target_s = seconds_of(target_wait_ns), run_s = demand_run_s(demand) ?: DRAIN_S;
    double load = offered_load(demand);
    double need = threads_for(SPARE * load, target_s / run_s, 2 * max);
    if (interval->behind) {
        double to_drain = interval->queued * fmin(run_s / fmax(DRAIN_S, target_s), 1);
        need = fmax(need, fmax(load, interval->active) + to_drain);
    }
    need = fmax(need, need_by_waits(demand, interval, core, target_s));
    return ceil(fmin(need, 2 * max));
}

void demand_forget_waits(struct demand *demand)
{
    demand->started = demand->started_late = demand->waited_s = 0;
}

double demand_run_s(const struct demand *demand)
{
    return demand->finished > 0 ? demand->run_s / demand->finished : 0;
}

bool demand_is_idle(const struct demand *demand)
{
    return demand->idle_s >= MEMORY_S;
}
