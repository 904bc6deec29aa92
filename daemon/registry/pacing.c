#include "daemon/registry/pacing.h"

#include <math.h>

#include "common/macros.h"

#define JITTER 0.25

int64_t backoff_ns(const struct retry_settings *retry, uint32_t failures, double random)
{
    double ceiling = (double)MIN(retry->max_backoff_ns, NEVER / 2);
    double doubled = ldexp((double)retry->backoff_ns, (int)MIN(failures, 100) - 1);
    if (doubled * (1 + JITTER) <= ceiling)
        return (int64_t)(doubled * (1 + JITTER * random));
    double longest = MIN(doubled, ceiling);
    double shortest = MAX(longest * (1 - JITTER), MIN((double)retry->backoff_ns, longest));
    return (int64_t)(longest - (longest - shortest) * random);
}

/* How late a start may be without delaying the next, since timers fire late. The slots are
 * stretched by as much, which keeps the limit exact. */
static int64_t slack_ns(const struct rate_settings *rate)
{
    return MIN(rate->period_ns / 200, 5 * MILLISECOND);
}

int64_t pacer_next_ns(const struct pacer *pacer, const struct rate_settings *rate)
{
    if (rate->starts == 0 || !pacer->started)
        return 0;
    uint64_t stretched_ns = (uint64_t)clock_add(rate->period_ns, slack_ns(rate));
    return clock_add(pacer->slot_ns, (int64_t)((stretched_ns - 1) / rate->starts + 1));
}

void pacer_start(struct pacer *pacer, const struct rate_settings *rate, int64_t now_ns)
{
    if (rate->starts == 0)
        return;
    pacer->slot_ns = MAX(pacer_next_ns(pacer, rate), now_ns - slack_ns(rate));
    pacer->started = true;
}

bool circuit_fail(struct circuit *circuit, uint32_t threshold, int64_t interval_ns, int64_t now_ns)
{
    circuit->failures += circuit->failures < UINT32_MAX;
    circuit->interval_ns = interval_ns;
    if (circuit->open || threshold == 0 || circuit->failures < threshold)
        return false;
    circuit->open = true;
    circuit_start(circuit, now_ns);
    return true;
}

int64_t circuit_next_ns(const struct circuit *circuit)
{
    return circuit->open ? circuit->next_probe_ns : 0;
}

void circuit_start(struct circuit *circuit, int64_t now_ns)
{
    circuit->next_probe_ns = clock_add(now_ns, circuit->interval_ns);
}
