#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum pool_order {
    POOL_FIFO,
    POOL_LIFO,
    POOL_PRIORITY,
};

enum pool_reject {
    POOL_ABORT,
    POOL_CALLER_RUNS,
    POOL_DISCARD,
    POOL_DISCARD_OLDEST,
    POOL_BLOCK,
};

/* The grow_after_ns of a pool that grows past core only on a full queue. */
#define POOL_GROW_ON_FULL_QUEUE INT64_MAX

struct pool_settings {
    uint32_t core;
    uint32_t max;
    int64_t keep_alive_ns;
    bool core_timeout;
    bool prestart;
    uint64_t queue;
    uint64_t queue_bytes;
    enum pool_order order;
    int64_t grow_after_ns;
    enum pool_reject reject;
    int64_t block_timeout_ns;
};
