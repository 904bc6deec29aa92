/* What is known about a task, in memory and in the store alike. Names that end in _ms hold times
 * on the store's clock (see store_clock), with 0 for none. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "daemon/base/memory.h"

/* The numbers are part of the storage format. */
enum task_state {
    TASK_QUEUED = 0,
    TASK_DELAYED = 1,
    TASK_RUNNING = 2, /* never stored; read from a shared store if another host has claimed it */
    TASK_FAILED = 3,
    TASK_SUCCEEDED = 4,
    TASK_DISCARDED = 5,
    TASK_EXPIRED = 6,
    TASK_CANCELLED = 7,
    TASK_STATES
};

struct task_record {
    uint64_t id;
    enum task_state state;
    bool behind_key; /* queued, but an earlier task has its key */
    bool cancelling; /* was cancelled while it ran, and must not run again */
    uint32_t attempts;
    uint32_t claim; /* in a shared store, the lease under which this host holds it; or 0 */
    int32_t priority;
    uid_t owner;
    uint64_t payload_size;
    int64_t submitted_ms;
    int64_t due_ms; /* the end of its delay or backoff */
    int64_t deadline_ms;
    int64_t started_ms; /* of the last attempt */
    int64_t finished_ms;
    struct blob *payload; /* NULL if not loaded, or dropped */
    struct blob *key;     /* or NULL */
    struct blob *unique;  /* or NULL */
    struct blob *output;  /* the result if it succeeded, else the last error; or NULL */
};

static inline bool task_state_is_final(enum task_state state)
{
    return state >= TASK_FAILED;
}

const char *task_state_name(enum task_state state);
/* Drops the record's references. */
void task_record_clear(struct task_record *record);

/* Identifies a payload after it has been dropped, for UNIQUE. Part of the storage format. */
struct digest {
    unsigned char bytes[16];
};

struct digest digest_of(struct slice payload);
