#include "daemon/registry/governor.h"

#include "common/clock.h"
#include "common/macros.h"

#define LONGEST_HOLD_COOLDOWNS 16

static int64_t after_cooldowns(int64_t start_ns, unsigned count, struct governor_rules rules)
{
    int64_t length_ns;
    if (__builtin_mul_overflow(rules.cooldown_ns, count, &length_ns))
        return NEVER;
    return clock_add(start_ns, length_ns);
}

static int direction_to(const struct governed_size *size, uint32_t value)
{
    return (value > size->current) - (value < size->current);
}

static int64_t size_held_until(const struct governed_size *size, struct governor_rules rules)
{
    bool reversal = direction_to(size, size->target) * size->direction < 0;
    return reversal ? after_cooldowns(size->moved_ns, size->cooldowns, rules) : INT64_MIN;
}

static int64_t held_until(const struct governor *governor, struct governor_rules rules)
{
    return MAX(size_held_until(&governor->core, rules), size_held_until(&governor->max, rules));
}

bool governor_is_settled(const struct governor *governor)
{
    return governor->core.current == governor->core.target &&
           governor->max.current == governor->max.target;
}

void governor_init(struct governor *governor, struct sizes sizes)
{
    *governor = (struct governor){
        .core = {.current = sizes.core, .target = sizes.core},
        .max = {.current = sizes.max, .target = sizes.max},
        .cooldowns = 1,
    };
}

void governor_request(struct governor *governor, struct governor_rules rules, struct sizes sizes,
                      int64_t now_ns)
{
    if (sizes.core == governor->core.target && sizes.max == governor->max.target)
        return;
    if (now_ns >= after_cooldowns(governor->active_ns, 2 * governor->cooldowns, rules)) {
        governor->cooldowns = 1;
        governor->contested = false;
    }
    governor->active_ns = now_ns;
    governor->core.target = sizes.core;
    governor->max.target = sizes.max;
    governor->contested |= held_until(governor, rules) > now_ns;
}

uint32_t governed_size_next(const struct governed_size *size, struct governor_rules rules)
{
    if (rules.max_step == 0 || rules.cooldown_ns == 0)
        return size->target;
    uint32_t left = rules.max_step - MIN(size->stepped, rules.max_step);
    if (size->target > size->current)
        return size->current + MIN(left, size->target - size->current);
    return size->current - MIN(left, size->current - size->target);
}

void governed_size_move(struct governed_size *size, uint32_t value, unsigned cooldowns,
                        int64_t now_ns)
{
    if (value == size->current)
        return;
    size->direction = direction_to(size, value);
    size->stepped += MAX(value, size->current) - MIN(value, size->current);
    size->current = value;
    size->moved_ns = now_ns;
    size->cooldowns = cooldowns;
}

static void move_pair(struct governor *governor, struct sizes sizes, int64_t now_ns)
{
    if (sizes.core == governor->core.current && sizes.max == governor->max.current)
        return;
    if (governor->contested)
        governor->cooldowns = MIN(2 * governor->cooldowns, LONGEST_HOLD_COOLDOWNS);
    governor->contested = false;
    governor->active_ns = now_ns;
    governed_size_move(&governor->core, sizes.core, governor->cooldowns, now_ns);
    governed_size_move(&governor->max, sizes.max, governor->cooldowns, now_ns);
}

void governor_force(struct governor *governor, int64_t now_ns)
{
    move_pair(governor, governor_target(governor), now_ns);
}

static void take_step(struct governor *governor, struct governor_rules rules, int64_t now_ns)
{
    if (!governor->stepping || now_ns >= after_cooldowns(governor->step_began_ns, 1, rules)) {
        governor->stepping = true;
        governor->step_began_ns = now_ns;
        governor->core.stepped = governor->max.stepped = 0;
    }
    uint32_t core = governed_size_next(&governor->core, rules);
    uint32_t max = governed_size_next(&governor->max, rules);
    /* One of the two may have less of its step left: the other must not pass it. */
    if (core > max && core > governor->core.current)
        core = max;
    move_pair(governor, (struct sizes){core, MAX(max, core)}, now_ns);
}

struct governor_wait governor_advance(struct governor *governor, struct governor_rules rules,
                                      int64_t now_ns)
{
    int64_t hold_end_ns = held_until(governor, rules);
    if (hold_end_ns > now_ns)
        return (struct governor_wait){hold_end_ns, .reversal = true};
    if (!governor_is_settled(governor))
        take_step(governor, rules, now_ns);
    if (governor_is_settled(governor))
        return (struct governor_wait){.until_ns = NEVER};
    return (struct governor_wait){.until_ns = after_cooldowns(governor->step_began_ns, 1, rules)};
}
