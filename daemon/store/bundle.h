/* A bundle is one row for a run of small tasks that differ only in id and payload. A row costs
 * SQLite far more than its bytes do, so bursts are stored this way. docs/storage.md has the format.
 *
 * No other row of `tasks` has an id between a bundle's first member and the bundle's own id. */
#pragma once

#include "daemon/base/task_record.h"

#define BUNDLE_SPAN 63 /* ids; the mask stays a positive INTEGER */
/* Two bundles fill a page. */
#define BUNDLE_BYTES 1990
#define BUNDLE_BYTES_PER_MEMBER 2

struct bundle_member {
    uint64_t id;
    struct slice payload; /* borrowed */
};

struct bundle {
    uint64_t id; /* the row's; no member's is larger */
    size_t count;
    struct bundle_member members[BUNDLE_SPAN]; /* in the order of their ids */
};

struct packed_bundle {
    int64_t mask; /* bit n stands for the id that is n below the row's */
    size_t size;
    unsigned char bytes[BUNDLE_BYTES];
};

/* Whether a task can be in a bundle at all, and in the same one as `first`. */
bool bundle_takes(const struct task_record *task);
bool bundle_shares(const struct task_record *first, const struct task_record *task);

/* The payloads must fit. */
void bundle_pack(const struct bundle *bundle, struct packed_bundle *packed);
/* Returns false if the bytes do not fit the mask. The members then have only their ids. */
bool bundle_unpack(struct bundle *bundle, uint64_t id, int64_t mask, struct slice bytes);
