#include "daemon/observe/damper.h"

enum news damper_step(struct damper *damper, struct damping damping, bool holds, int64_t now_ns)
{
    if (holds != damper->held)
        damper->changed_ns = now_ns;
    damper->held = holds;
    int64_t unchanged_ns = now_ns - damper->changed_ns;
    if (!holds) {
        if (!damper->firing || unchanged_ns < damping.resolve_after_ns)
            return NEWS_NONE;
        damper->firing = false;
        return NEWS_RESOLVED;
    }
    if (damper->firing ? now_ns - damper->told_ns < damping.repeat_ns
                       : unchanged_ns < damping.sustain_ns)
        return NEWS_NONE;
    if (!damper->firing)
        damper->began_ns = damper->changed_ns;
    damper->firing = true;
    damper->told_ns = now_ns;
    return NEWS_FIRING;
}
