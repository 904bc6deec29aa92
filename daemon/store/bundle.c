#include "daemon/store/bundle.h"

bool bundle_takes(const struct task_record *task)
{
    return task->state == TASK_QUEUED && !task->key && !task->unique && !task->deadline_ms &&
           !task->due_ms && !task->attempts && !task->started_ms && !task->finished_ms &&
           !task->output && !task->cancelling;
}

bool bundle_shares(const struct task_record *first, const struct task_record *task)
{
    return task->id - first->id < BUNDLE_SPAN && task->submitted_ms == first->submitted_ms &&
           task->owner == first->owner && task->priority == first->priority;
}

void bundle_pack(const struct bundle *bundle, struct packed_bundle *packed)
{
    unsigned char *at = packed->bytes;
    packed->mask = 0;
    for (size_t i = 0; i < bundle->count; i++) {
        struct slice payload = bundle->members[i].payload;
        packed->mask |= INT64_C(1) << (bundle->id - bundle->members[i].id);
        *at++ = payload.size >> 8;
        *at++ = payload.size & 0xff;
        at = mempcpy(at, payload.data, payload.size);
    }
    packed->size = at - packed->bytes;
}

static bool take_payload(struct slice *rest, struct slice *payload)
{
    if (rest->size < BUNDLE_BYTES_PER_MEMBER)
        return false;
    size_t size = (size_t)(unsigned char)rest->data[0] << 8 | (unsigned char)rest->data[1];
    size_t taken = BUNDLE_BYTES_PER_MEMBER + size;
    if (taken > rest->size)
        return false;
    *payload = (struct slice){rest->data + BUNDLE_BYTES_PER_MEMBER, size};
    *rest = (struct slice){rest->data + taken, rest->size - taken};
    return true;
}

bool bundle_unpack(struct bundle *bundle, uint64_t id, int64_t mask, struct slice bytes)
{
    bool sound = mask > 0 && bytes.size <= BUNDLE_BYTES;
    bundle->id = id;
    bundle->count = 0;
    /* With no member to fail, a garbled row would stay for ever. */
    for (uint64_t left = (mask & INT64_MAX) ?: 1; left; bundle->count++) {
        int below = 63 - __builtin_clzll(left);
        left ^= UINT64_C(1) << below;
        struct bundle_member *member = &bundle->members[bundle->count];
        *member = (struct bundle_member){.id = id - below};
        sound = sound && take_payload(&bytes, &member->payload);
    }
    return sound && bytes.size == 0;
}
