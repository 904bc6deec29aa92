#include "daemon/registry/sizing.h"

bool sizing_advance(struct sizing *sizing, struct loop *loop)
{
    struct sizes before = sizing->applied;
    struct governor_wait wait = sizer_advance(&sizing->sizer, loop_now(loop));
    timer_set(loop, &sizing->timer, wait.until_ns);
    sizing->reversal = wait.reversal;
    sizing->applied = sizer_current(&sizing->sizer);
    return before.core != sizing->applied.core || before.max != sizing->applied.max;
}

struct pending sizing_pending(const struct sizing *sizing)
{
    return (struct pending){
        .until_ns = sizing->timer.armed ? sizing->timer.due_ns : NEVER,
        .target = sizer_target(&sizing->sizer),
        .reason = sizing->reversal ? "it reverses the last resize, so it waits for the cooldown"
                                   : "it moves by max_step in each cooldown",
    };
}

json_t *pending_json(const struct registry *registry, struct pending pending)
{
    if (pending.until_ns == NEVER)
        return json_null();
    return json_pack("{sosososs}", "core", json_count(pending.target.core), "max",
                     json_count(pending.target.max), "in_ms",
                     json_ms_until(registry, pending.until_ns), "reason", pending.reason);
}
