/* The sizes in force for one pool: what people ask for and what the autoscaler finds, both through
 * the governor. Pure: the time is passed in. It owns no memory, and is copied by assignment. */
#pragma once

#include "common/figures.h"
#include "common/settings.h"
#include "daemon/registry/autoscaler.h"
#include "daemon/registry/governor.h"

struct sizer {
    struct governor governor; /* sees only people's requests, so only they make reversals */
    struct governor_rules rules;
    struct governed_size core; /* in force */
    int64_t step_began_ns;
    bool returning; /* core is on its way to what people asked for */
    struct autoscale_settings autoscale;
    struct autoscaler autoscaler;
    const char *reason, *holding_back;
};

void sizer_init(struct sizer *sizer, const struct settings *wanted, int64_t now_ns);
/* Replaces what people asked for. `force` skips hold and steps. Follow it with sizer_advance(). */
void sizer_request(struct sizer *sizer, const struct settings *wanted, bool force, int64_t now_ns);
/* For someone who states core again with the same value: takes it back from the autoscaler. Follow
 * it with sizer_request(). */
void sizer_return_core(struct sizer *sizer);
/* For `autoscale`: takes the pool's figures about once a second, with `queued` counting every task
 * that lacks only a thread. Follow it with sizer_advance(). */
void sizer_observe(struct sizer *sizer, const struct figures *figures, int64_t now_ns);
/* Moves as far as the rules allow now, and says until when people's request is held. */
struct governor_wait sizer_advance(struct sizer *sizer, int64_t now_ns);

struct sizes sizer_current(const struct sizer *sizer);
/* What people asked for. */
struct sizes sizer_target(const struct sizer *sizer);
/* Why the autoscaler last moved or is holding back: a static string, or NULL. */
const char *sizer_reason(const struct sizer *sizer);
/* Whether further observations of an idle pool would change nothing. They may then pause. */
bool sizer_is_at_rest(const struct sizer *sizer);
