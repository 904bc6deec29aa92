#include "daemon/registry/autoscaler.h"

#include <string.h>

#include "common/macros.h"

void autoscaler_start_from(struct autoscaler *autoscaler, uint32_t core, int64_t now_ns)
{
    memset(autoscaler->highest_needs, 0, sizeof autoscaler->highest_needs);
    autoscaler->highest_needs[0] = core;
    autoscaler->slot_began_ns = now_ns;
    growth_reset(&autoscaler->growth);
    demand_forget_waits(&autoscaler->demand);
}

/* Returns the highest need of the last five minutes. */
static uint32_t record_need(struct autoscaler *autoscaler, uint32_t need, int64_t now_ns)
{
    uint32_t *needs = autoscaler->highest_needs;
    int64_t passed = (now_ns - autoscaler->slot_began_ns) / NEED_SLOT_NS;
    autoscaler->slot_began_ns += passed * NEED_SLOT_NS;
    size_t cleared = MIN(passed, NEED_SLOTS);
    memmove(needs + cleared, needs, (NEED_SLOTS - cleared) * sizeof *needs);
    memset(needs, 0, cleared * sizeof *needs);
    needs[0] = MAX(needs[0], need);
    for (size_t i = 0; i < NEED_SLOTS; i++)
        need = MAX(need, needs[i]);
    return need;
}

static bool outside_dead_band(uint32_t core, uint32_t need)
{
    return 10 * (MAX(core, need) - MIN(core, need)) > core;
}

static struct proposal propose_increase(const struct autoscaler *autoscaler, struct sizes sizes,
                                        uint32_t need)
{
    if (sizes.core == sizes.max)
        return (struct proposal){sizes.core, "the load needs more than max"};
    const char *why;
    uint32_t limit = growth_limit(&autoscaler->growth, autoscaler->threads, &why);
    if (limit <= sizes.core || !outside_dead_band(sizes.core, limit))
        return (struct proposal){sizes.core, why};
    return (struct proposal){MIN(MIN(need, limit), sizes.max), "the load rose"};
}

struct proposal autoscaler_observe(struct autoscaler *autoscaler,
                                   const struct autoscale_settings *settings, struct sizes sizes,
                                   const struct figures *figures, int64_t now_ns)
{
    struct proposal proposal = {.core = sizes.core};
    struct interval interval;
    if (!demand_observe(&autoscaler->demand, figures, settings->target_wait_ns, now_ns, &interval))
        return proposal;
    autoscaler->threads = MAX(sizes.core, MIN(figures->threads, sizes.max));
    growth_observe(&autoscaler->growth, &interval, autoscaler->threads);
    if (demand_is_idle(&autoscaler->demand))
        growth_reset(&autoscaler->growth);
    uint32_t need = demand_need(&autoscaler->demand, &interval, sizes.core, sizes.max,
                                settings->target_wait_ns);
    if (need > sizes.core && outside_dead_band(sizes.core, need))
        proposal = propose_increase(autoscaler, sizes, need);

    uint32_t highest = record_need(autoscaler, MIN(need, proposal.core), now_ns);
    if (highest < sizes.core && sizes.core > settings->min &&
        outside_dead_band(sizes.core, highest))
        return (struct proposal){MAX(highest, settings->min), "the load fell for 5 minutes"};
    return proposal;
}

void autoscaler_moved(struct autoscaler *autoscaler, uint32_t from, uint32_t to)
{
    demand_forget_waits(&autoscaler->demand);
    if (to < from)
        growth_reset(&autoscaler->growth);
    else
        growth_increased(&autoscaler->growth, autoscaler->threads, to,
                         demand_run_s(&autoscaler->demand));
}
