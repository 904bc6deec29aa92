/* What operators have put on top of the file for one executor. It is stored as a note. */
#pragma once

#include "daemon/registry/executor.h"
#include "daemon/tuning/overlay.h"

struct canary {
    struct overlay overlay; /* empty if there is no canary */
    json_t *members;        /* an object whose keys name instances */
    uint64_t revision;      /* that began it */
};

struct tuning {
    struct settings_layer file;  /* as last seen, to tell which keys it changes */
    char type[LONGEST_NAME + 1]; /* whose layer that is, for a name that the file lacks */
    bool file_unknown;           /* it comes from a shared store, and each host has its own file */
    struct overlay overlay;
    uint64_t rolled_back_to; /* the revision that `overlay` reproduces, or 0 */
    struct canary canary;
};

/* A copy that has followed the file to `file`. It borrows the canary's members. */
struct tuning tuning_over(const struct executor *executor, const struct settings_layer *file);
/* The same, for an executor that is in the config. */
struct tuning tuning_of(const struct executor *executor);
struct settings_layer tuning_layer(const struct tuning *tuning, bool for_canary);
bool tuning_has_canary(const struct tuning *tuning);

/* Replaces and stores the executor's tuning, without applying it. It stores even an unchanged one,
 * since the disk may have refused it before. */
void tuning_set(struct executor *executor, const struct tuning *tuning);
/* After the executor got its config: ends the overrides that the file has had a newer word on. */
void tuning_follow_config(struct executor *executor);
/* A fleet's overrides stay, and whatever the executor returns with is no change of their keys. */
void tuning_leave_config(struct executor *executor);
void tunings_load(struct registry *registry);
/* Takes in and applies what has changed in a shared store. */
void tunings_follow(struct registry *registry, const struct note *notes, bool force);
void tuning_free(struct tuning *tuning);
