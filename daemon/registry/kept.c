#include "daemon/registry/kept.h"

#include <malloc.h>

#define MOST_KEPT_BYTES (64 * MIB)
#define BYTES_BETWEEN_TRIMS (2 * MIB)
#define MOST_FREE_AT_ARENA_TOP (512 * KIB)
#define SMALLEST_MAPPED_BLOCK (4 * MIB)

struct unique_key *unique_find(const struct executor *executor, const struct blob *key)
{
    struct unique_key *unique;
    HASH_FIND(hh, executor->unique_keys, key->data, key->size, unique);
    return unique;
}

void unique_claim(const struct task *task)
{
    if (!task->record.unique)
        return;
    struct unique_key *unique = NEW(struct unique_key);
    unique->key = blob_ref(task->record.unique);
    unique->id = task->record.id;
    unique->digest = digest_of(blob_slice(task->record.payload));
    HASH_ADD_KEYPTR(hh, task->executor->unique_keys, unique->key->data, unique->key->size, unique);
}

static void unique_release(struct executor *executor, const struct task_record *record)
{
    struct unique_key *unique = record->unique ? unique_find(executor, record->unique) : NULL;
    if (!unique || unique->id != record->id)
        return;
    HASH_DEL(executor->unique_keys, unique);
    blob_unref(unique->key);
    free(unique);
}

static size_t size_of(const struct kept_task *kept)
{
    const struct task_record *record = &kept->view.record;
    return sizeof *kept + blob_slice(record->output).size + blob_slice(record->key).size +
           (record->unique ? sizeof(struct unique_key) + record->unique->size : 0);
}

struct kept_task *kept_find(const struct registry *registry, uint64_t id)
{
    struct kept_task *kept;
    HASH_FIND_BY_ID(registry->kept, id, kept);
    return kept;
}

/* A result lies in the malloc arena of the thread that made it. As the work moves between threads,
 * each of their arenas would come to hold on to MOST_KEPT_BYTES of free memory. */
static void note_freed(struct registry *registry, size_t size)
{
    registry->kept_bytes_freed += size;
    if (registry->kept_bytes_freed < BYTES_BETWEEN_TRIMS)
        return;
    registry->kept_bytes_freed = 0;
    /* malloc_trim() leaves the top of a thread's arena to this threshold, which glibc would raise
     * to megabytes. Fixing it slows large payloads by a fifth, so that waits until it is needed. */
    mallopt(M_TRIM_THRESHOLD, MOST_FREE_AT_ARENA_TOP);
    mallopt(M_MMAP_THRESHOLD, SMALLEST_MAPPED_BLOCK);
    malloc_trim(0);
}

void kept_drop(struct kept_task *kept)
{
    struct registry *registry = kept->view.executor->registry;
    size_t size = size_of(kept);
    registry->kept_bytes -= size;
    kept->view.executor->kept_count--;
    HASH_DEL(registry->kept, kept);
    unique_release(kept->view.executor, &kept->view.record);
    task_record_clear(&kept->view.record);
    free(kept);
    note_freed(registry, size);
}

void kept_add(struct task *task)
{
    struct registry *registry = task->executor->registry;
    struct task_record *record = &task->record;
    if (record->state != TASK_SUCCEEDED && record->state != TASK_FAILED)
        unique_release(task->executor, record);
    if (task->purged)
        return;
    struct kept_task *kept = must(malloc(sizeof *kept));
    kept->view = (struct task_view){*record, task->executor, .durable = false};
    kept->view.record.payload = NULL;
    record->key = record->unique = record->output = NULL;
    size_t size = size_of(kept);
    while (registry->kept && registry->kept_bytes + size > MOST_KEPT_BYTES)
        kept_drop(registry->kept); // NOLINT(clang-analyzer-unix.Malloc): the head moves on
    registry->kept_bytes += size;
    task->executor->kept_count++;
    HASH_ADD_BY_ID(registry->kept, view.record.id, kept);
}
