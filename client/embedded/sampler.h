/* Chooses which of one thread's tasks are timed: all, unless they come by the thousand. */
#pragma once

#include <stdint.h>

#define SAMPLER_TIMED_IN_EACH_TICK 256
#define SAMPLER_ONE_IN 256

struct sampler {
    const void *pool; /* of the latest task, so that a flood in one pool thins out no other's */
    int64_t tick_ns;
    uint32_t tasks_in_tick;
    uint32_t random;
};

/* How many tasks the next one stands for, or 0. Takes the time of the coarse clock. It picks at
 * random, since a fixed stride could keep step with a pattern in the tasks. */
static inline uint32_t sampler_weight(struct sampler *sampler, const void *pool, int64_t tick_ns)
{
    if (tick_ns != sampler->tick_ns || pool != sampler->pool) {
        sampler->pool = pool;
        sampler->tick_ns = tick_ns;
        sampler->tasks_in_tick = 0;
    }
    if (sampler->tasks_in_tick++ < SAMPLER_TIMED_IN_EACH_TICK)
        return 1;
    sampler->random = sampler->random * 1664525 + 1013904223;
    return sampler->random <= UINT32_MAX / SAMPLER_ONE_IN ? SAMPLER_ONE_IN : 0;
}
