/* The small named values that the store keeps beside the tasks. */
#pragma once

#include "daemon/registry/state.h"

/* Visits the notes that were there at the start and have this prefix, by the rest of their name. */
void notes_load(struct registry *registry, const char *prefix,
                void (*visit)(struct registry *registry, const char *name, struct slice value));
/* The same for those that have changed in a shared store. A deleted one has NULL data. */
void notes_follow(struct registry *registry, const struct note *notes, const char *prefix,
                  void (*visit)(struct registry *registry, const char *name, struct slice value));

/* Stores a note, or with NULL deletes it. Takes over `name` and `value`. Answers `request`, which
 * may be NULL, with OK once it is stored. */
void note_put(struct registry *registry, char *name, struct blob *value, struct request *request);
/* The same for a name that ends in a number (see store_op), and with another answer, which it takes
 * over. The answer also tells of a failure to store the notes that were put just before, since they
 * share a commit. */
void note_put_numbered(struct registry *registry, char *name, struct blob *value,
                       struct request *request, char *word);

/* NULL for NULL. */
struct blob *blob_of_json(const json_t *json);
