/* Asks the store how long the oldest ready task has waited, which may be far from the head of the
 * queue that is in memory. */
#pragma once

#include "daemon/registry/executor.h"

struct disk_age {
    int64_t ready_ns; /* 0 if there is none, or it is not known yet */
    uint64_t version; /* of the backlog that was last asked about */
    bool asking;
    struct store_op op;
};

void disk_age_refresh(struct disk_age *age, struct executor *executor, uint32_t active);
