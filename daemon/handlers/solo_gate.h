/* Lets one plugin task run while no other does. A turn lapses after a while, because the task that
 * has it may be waiting for another plugin task, or one that is running for it. Turns are taken
 * only after a crash, so those who wait simply look again now and then. */
#pragma once

#include "daemon/handlers/runner.h"

/* Zeroed to start. */
struct solo_gate {
    atomic_uint sharing;          /* tasks that came in by solo_gate_share() */
    _Atomic int64_t turn_ends_ns; /* 0 while nobody has a turn; also names the turn */
};

/* Returns false if the runner's attempt is cut off first. */
bool solo_gate_share(struct solo_gate *gate, struct runner *runner);
void solo_gate_unshare(struct solo_gate *gate);

/* Waits until the task is alone, and then for `quiet_ns` more. Returns the turn, or 0 if the
 * runner's attempt is cut off first. */
int64_t solo_gate_take_turn(struct solo_gate *gate, struct runner *runner, int64_t quiet_ns);
void solo_gate_end_turn(struct solo_gate *gate, int64_t turn);
