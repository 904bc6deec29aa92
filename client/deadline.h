#pragma once

#include "common/clock.h"

/* Takes EXECUTOR_FOREVER. */
static inline int64_t deadline_after(int64_t ms)
{
    return ms < NEVER / MILLISECOND ? clock_add(clock_now_ns(), ms * MILLISECOND) : NEVER;
}
