/* Decides when a requested pool size takes effect, so that sizes cannot oscillate.
 * Pure: the time is passed in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sizes {
    uint32_t core, max;
};

struct governor_rules {
    int64_t cooldown_ns;
    uint32_t max_step; /* 0: no limit */
};

struct governed_size {
    uint32_t current, target;
    int direction; /* of its last move; 0 before the first */
    int64_t moved_ns;
    unsigned cooldowns; /* how many of them that move's hold lasts */
    uint32_t stepped;   /* how far it has moved since step_began_ns */
};

struct governor {
    struct governed_size core, max;
    unsigned cooldowns; /* the length of the latest hold */
    bool contested;     /* a reversal was requested during it */
    int64_t active_ns;  /* the last request or move */
    bool stepping;
    int64_t step_began_ns;
};

struct governor_wait {
    int64_t until_ns; /* NEVER if nothing is pending */
    bool reversal;    /* otherwise it waits for the next step */
};

void governor_init(struct governor *governor, struct sizes sizes);
/* Replaces any earlier request. Follow it with governor_advance(). */
void governor_request(struct governor *governor, struct governor_rules rules, struct sizes sizes,
                      int64_t now_ns);
/* Puts the request in force, skipping hold and steps. */
void governor_force(struct governor *governor, int64_t now_ns);
/* Moves as far as the rules allow now, and says when to call again. */
struct governor_wait governor_advance(struct governor *governor, struct governor_rules rules,
                                      int64_t now_ns);
bool governor_is_settled(const struct governor *governor);

/* The value nearest its target that is left of this cooldown's step. */
uint32_t governed_size_next(const struct governed_size *size, struct governor_rules rules);
void governed_size_move(struct governed_size *size, uint32_t value, unsigned cooldowns,
                        int64_t now_ns);

static inline struct sizes governor_current(const struct governor *governor)
{
    return (struct sizes){governor->core.current, governor->max.current};
}

static inline struct sizes governor_target(const struct governor *governor)
{
    return (struct sizes){governor->core.target, governor->max.target};
}
