#include "daemon/base/task_record.h"

#include <xxhash.h>

const char *task_state_name(enum task_state state)
{
    static const char *const names[TASK_STATES] = {
        [TASK_QUEUED] = "queued",   [TASK_DELAYED] = "delayed",     [TASK_RUNNING] = "running",
        [TASK_FAILED] = "failed",   [TASK_SUCCEEDED] = "succeeded", [TASK_DISCARDED] = "discarded",
        [TASK_EXPIRED] = "expired", [TASK_CANCELLED] = "cancelled",
    };
    return names[state];
}

void task_record_clear(struct task_record *record)
{
    blob_replace(&record->payload, NULL);
    blob_replace(&record->key, NULL);
    blob_replace(&record->unique, NULL);
    blob_replace(&record->output, NULL);
}

struct digest digest_of(struct slice payload)
{
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(payload.data, payload.size));
    struct digest digest;
    memcpy(digest.bytes, canonical.digest, sizeof digest.bytes);
    return digest;
}
