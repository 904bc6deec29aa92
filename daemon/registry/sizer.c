#include "daemon/registry/sizer.h"

#include "common/macros.h"

static struct sizes sizes_of(const struct settings *settings)
{
    return (struct sizes){settings->pool.core, settings->pool.max};
}

static uint32_t lowest_core(const struct sizer *sizer)
{
    return sizer->autoscale.on ? MIN(sizer->autoscale.min, sizer->governor.max.current) : 0;
}

static uint32_t within_bounds(const struct sizer *sizer, uint32_t core)
{
    return MIN(MAX(core, lowest_core(sizer)), sizer->governor.max.current);
}

static int64_t step_end(const struct sizer *sizer)
{
    return clock_add(sizer->step_began_ns, sizer->rules.cooldown_ns);
}

/* Moves core as far towards `goal` as max_step allows in this cooldown. */
static void step_core(struct sizer *sizer, uint32_t goal, int64_t now_ns)
{
    if (sizer->core.stepped == 0 || now_ns >= step_end(sizer)) {
        sizer->core.stepped = 0;
        sizer->step_began_ns = now_ns;
    }
    sizer->core.target = goal;
    governed_size_move(&sizer->core, governed_size_next(&sizer->core, sizer->rules), 1, now_ns);
}

void sizer_init(struct sizer *sizer, const struct settings *wanted, int64_t now_ns)
{
    *sizer = (struct sizer){.core.current = wanted->pool.core};
    governor_init(&sizer->governor, sizes_of(wanted));
    sizer_request(sizer, wanted, false, now_ns);
}

static void set_autoscale(struct sizer *sizer, struct autoscale_settings autoscale, int64_t now_ns)
{
    if (autoscale.on != sizer->autoscale.on) {
        sizer->autoscaler = (struct autoscaler){0};
        autoscaler_start_from(&sizer->autoscaler, sizer->core.current, now_ns);
        sizer->reason = sizer->holding_back = NULL;
        if (!autoscale.on)
            sizer_return_core(sizer);
    }
    /* Its count of late tasks was for the other target. */
    if (autoscale.target_wait_ns != sizer->autoscale.target_wait_ns)
        sizer->autoscaler.demand.observed = false;
    sizer->autoscale = autoscale;
}

void sizer_request(struct sizer *sizer, const struct settings *wanted, bool force, int64_t now_ns)
{
    sizer->rules = (struct governor_rules){wanted->cooldown_ns, wanted->max_step};
    set_autoscale(sizer, wanted->autoscale, now_ns);
    governor_request(&sizer->governor, sizer->rules, sizes_of(wanted), now_ns);
    if (force) {
        sizer->returning |= sizer->governor.core.current != wanted->pool.core;
        governor_force(&sizer->governor, now_ns);
        if (sizer->returning)
            sizer->core.current = wanted->pool.core;
    }
    sizer->core.current = within_bounds(sizer, sizer->core.current);
}

void sizer_return_core(struct sizer *sizer)
{
    if (!sizer->returning)
        sizer->core.stepped = 0; /* the autoscaler's steps must not delay it */
    sizer->returning = true;
}

/* Returns when to go on. */
static int64_t walk_to_requested_core(struct sizer *sizer, int64_t now_ns)
{
    uint32_t requested = sizer->governor.core.target;
    step_core(sizer, within_bounds(sizer, requested), now_ns);
    if (sizer->core.current != sizer->core.target)
        return step_end(sizer);
    if (requested > sizer->governor.max.current)
        return NEVER;                         /* it goes on when max does */
    sizer->governor.core.current = requested; /* the way from the autoscaler's core was shorter */
    sizer->returning = false;
    sizer->reason = sizer->holding_back = NULL;
    autoscaler_start_from(&sizer->autoscaler, sizer->core.current, now_ns);
    return NEVER;
}

struct governor_wait sizer_advance(struct sizer *sizer, int64_t now_ns)
{
    uint32_t before = sizer->governor.core.current;
    struct governor_wait wait = governor_advance(&sizer->governor, sizer->rules, now_ns);
    if (!sizer->autoscale.on && !sizer->returning)
        sizer->core.current = sizer->governor.core.current;
    else if (sizer->governor.core.current != before)
        sizer_return_core(sizer);

    if (sizer->returning && !wait.reversal) {
        int64_t next_ns = walk_to_requested_core(sizer, now_ns);
        if (governor_is_settled(&sizer->governor))
            wait.until_ns = NEVER;
        wait.until_ns = MIN(wait.until_ns, next_ns);
    }
    sizer->core.current = within_bounds(sizer, sizer->core.current);
    return wait;
}

void sizer_observe(struct sizer *sizer, const struct figures *figures, int64_t now_ns)
{
    if (!sizer->autoscale.on)
        return;
    struct autoscale_settings settings = sizer->autoscale;
    settings.min = lowest_core(sizer);
    struct sizes sizes = sizer_current(sizer);
    struct proposal proposal =
        autoscaler_observe(&sizer->autoscaler, &settings, sizes, figures, now_ns);
    bool cooling = sizer->core.direction != 0 &&
                   now_ns < clock_add(sizer->core.moved_ns, sizer->rules.cooldown_ns);
    if (sizer->returning || (proposal.core < sizes.core && cooling))
        return;
    if (proposal.core == sizes.core) {
        sizer->holding_back = proposal.reason;
        return;
    }
    step_core(sizer, proposal.core, now_ns);
    sizer->holding_back = sizer->core.current == proposal.core ? NULL : "limited by max_step";
    if (sizer->core.current != sizes.core) {
        sizer->reason = proposal.reason;
        autoscaler_moved(&sizer->autoscaler, sizes.core, sizer->core.current);
    }
}

struct sizes sizer_current(const struct sizer *sizer)
{
    return (struct sizes){sizer->core.current, sizer->governor.max.current};
}

struct sizes sizer_target(const struct sizer *sizer)
{
    return governor_target(&sizer->governor);
}

const char *sizer_reason(const struct sizer *sizer)
{
    return sizer->holding_back ?: sizer->reason;
}

bool sizer_is_at_rest(const struct sizer *sizer)
{
    return !sizer->autoscale.on ||
           (!sizer->returning && demand_is_idle(&sizer->autoscaler.demand) &&
            sizer->core.current == lowest_core(sizer));
}
