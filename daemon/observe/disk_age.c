#include "daemon/observe/disk_age.h"

#include "daemon/registry/scheduler.h"

static void answered(struct store_op *op)
{
    struct disk_age *age = CONTAINER_OF(op, struct disk_age, op);
    const struct registry *registry = executor_of_queue(op->queue)->registry;
    age->asking = false;
    if (op->status != STORE_OK)
        age->version = 0;
    int64_t oldest_ms = NEVER;
    for (const struct store_row *row = op->rows; row; row = row->next) {
        const struct task *task = task_find(registry, row->record.id);
        if (!task || (task->place != PLACE_SETTLING && !scheduler_has_started(task)))
            oldest_ms = MIN(oldest_ms, MAX(row->record.submitted_ms, row->record.due_ms));
    }
    age->ready_ns = oldest_ms == NEVER ? 0 : registry_ns_of(registry, oldest_ms);
    store_rows_free(op->rows);
}

/* Changes whenever a task comes, starts or ends. */
static uint64_t version_of(const struct executor *executor, uint32_t active)
{
    uint64_t events = executor->counters.submitted + executor->counters.run_time.count;
    return (events << 40) ^ (executor->queue->counts.ready << 12) ^ active;
}

void disk_age_refresh(struct disk_age *age, struct executor *executor, uint32_t active)
{
    if (executor_ready_on_disk(executor) == 0) {
        age->ready_ns = 0;
        age->version = 0;
        return;
    }
    uint64_t version = version_of(executor, active);
    if (age->asking || age->version == version || executor->registry->phase != REGISTRY_OPEN)
        return;
    age->asking = true;
    age->version = version;
    /* To the store, running tasks are ready too. */
    age->op =
        (struct store_op){STORE_OLDEST, answered, executor->queue, .oldest.count = active + 2};
    store_submit(executor->registry->store, &age->op);
}
