/* Every change of the settings is a numbered revision, stored as a note. The resizes that follow
 * later, or that the autoscaler makes, are listed with them but only kept in memory. */
#pragma once

#include "daemon/registry/governor.h"
#include "daemon/registry/state.h"
#include "daemon/tuning/tuning.h"

/* A revision that is being put together. */
struct draft {
    json_t *changes;
    json_t *undo;    /* by executor, its layer before */
    json_t *removed; /* the same, for those that leave the file */
    bool forced;
};

/* In an executor's entry in `undo`, beside the keys of its layer. */
#define UNDO_OVERLAY "overlay"
#define UNDO_EDITED "edited" /* in a fleet, the keys that a file changed */

struct draft draft_new(void);
void draft_free(struct draft *draft);
/* `executor` is NULL for a top-level key. Takes over the values, which are strings or NULL. */
void draft_add(struct draft *draft, const char *executor, const char *key, json_t *before,
               json_t *after);

/* The executor's entry in `undo`. If it has none yet, it gets the layer of `before`. */
json_t *draft_undo_of(struct draft *draft, const char *executor, const struct tuning *before);

void draft_add_tunings(struct draft *draft, const char *executor, const struct tuning *before,
                       const struct tuning *after, uint32_t cpus);

/* For a fleet, after draft_add_tunings() for a change of the file. */
void draft_add_edits(struct draft *draft, const char *executor, const struct tuning *before,
                     const struct tuning *after);

struct origin {
    const char *source;
    const struct caller *caller; /* or NULL */
    uint64_t returned_to;        /* a rollback's revision; else 0 */
    bool of_one_executor;        /* a rollback that left the others alone */
};

/* Makes the draft the next revision, unless it is empty and not the first; and frees it. Once all
 * is stored, answers `request`, if there is one, with `word` (taken over; NULL for OK). */
void history_commit(struct registry *registry, struct draft *draft, struct origin origin,
                    struct request *request, char *word);
void history_note_resize(struct registry *registry, const char *executor, const char *source,
                         struct sizes before, struct sizes after);

/* Visits the stored revisions, newest first, while `visit` returns true and none is missing. Each
 * is an object with revision, source, changes, undo, removed, returned_to and of_one_executor. */
void history_walk(const struct registry *registry, bool (*visit)(void *context, json_t *entry),
                  void *context);
/* That a walk reaches. */
uint64_t history_oldest_revision(const struct registry *registry);
/* The revision that the latest one went back to, or 0. */
uint64_t history_returned_to(const struct registry *registry);

void history_load(struct registry *registry);
/* Takes in what has changed in a shared store. Returns whether a revision there was forced. */
bool history_follow(struct registry *registry, const struct note *notes);
void history_free(struct history *history);
