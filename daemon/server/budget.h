/* Limits the memory that unfinished requests and batches take, for each user and in all. */
#pragma once

#include "daemon/base/log.h"
#include "daemon/registry/registry.h"

#define LARGEST_BATCH (256 * MIB)

/* The whole daemon's. Zeroed to start. */
struct budget {
    uint64_t claimed;
    struct log_limit log;
};

/* Whom one connection's claims are charged to. */
struct account {
    const struct registry *registry;
    const struct caller *caller;
    struct budget *budget;
    uint64_t *claimed_by_user;
};

/* Makes *claim, which starts as 0 and must end so, cover `size` bytes. A small size always fits.
 * Returns NULL, or the reason why there is no room. */
const char *budget_claim(const struct account *account, uint64_t *claim, uint64_t size);
