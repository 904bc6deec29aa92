/* Turns a condition that may flicker into few messages. Pure: the time is passed in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct damping {
    int64_t sustain_ns, resolve_after_ns, repeat_ns;
};

/* Zeroed to start. */
struct damper {
    bool held;   /* at the last step */
    bool firing; /* a message has said so, and none has resolved it */
    int64_t changed_ns;
    int64_t began_ns;
    int64_t told_ns;
};

enum news {
    NEWS_NONE,
    NEWS_FIRING,
    NEWS_RESOLVED,
};

enum news damper_step(struct damper *damper, struct damping damping, bool holds, int64_t now_ns);

/* Whether steps may pause until the condition holds again. */
static inline bool damper_is_at_rest(const struct damper *damper)
{
    return !damper->held && !damper->firing;
}
