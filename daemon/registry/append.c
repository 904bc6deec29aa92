/* Stores a durable task, and only then answers and schedules it. */
#include "daemon/registry/admit.h"
#include "daemon/registry/kept.h"
#include "daemon/registry/waits.h"

static void accept_stored(struct task *task)
{
    struct request *request = task->request;
    task->executor->counters.submitted++;
    task->record.behind_key = task->op.append.behind_key;
    if (!task->call) {
        answer_integer(request, (int64_t)task->record.id);
        feed_receive(task);
        return;
    }
    /* The task goes first, so that the wait can tell whether it will run during a stop. */
    struct task_view view = task_view(task);
    uint64_t parent_id = task->parent_id;
    blob_ref(view.record.key);
    feed_receive(task);
    waits_follow_submit(request, &view, WAIT_FOR_RESULT, parent_id, false);
    blob_unref(view.record.key);
}

static void appended(struct store_op *op)
{
    struct task *task = CONTAINER_OF(op, struct task, op);
    struct executor *executor = task->executor;
    executor->storing_count--;
    executor->storing_unique_count -= task->record.unique != NULL;
    executor_touch(executor);
    if (op->append.wants_claim)
        claims_take_appended(task);
    feed_receive_rows(op->rows);
    switch (op->status) {
    case STORE_OK:
        accept_stored(task);
        break;
    case STORE_DUPLICATE:
    case STORE_CONFLICT:
        submit_answer_duplicate(task, op->existing_id, op->status == STORE_DUPLICATE);
        break;
    case STORE_BACKLOG_FULL:
        submit_refuse(task, "BUSY", "the backlog of %s is full (backlog: %ju)", executor->name,
                      (uintmax_t)op->append.backlog);
        break;
    case STORE_BACKLOG_BYTES_FULL:
        submit_refuse(task, "BUSY",
                      "the backlog of %s is full (backlog_bytes: %ju, failed tasks included)",
                      executor->name, (uintmax_t)op->append.backlog_bytes);
        break;
    case STORE_DISK_FULL:
        executor->counters.rejected_disk++;
        submit_refuse(task, "BUSY", "%s", registry_store_trouble(executor->registry));
        break;
    case STORE_NOT_FOUND:
    case STORE_LOST:
    case STORE_CANCELLING:
    case STORE_ERROR:
        submit_refuse(task, "STORE", "%s; the task may have been stored, so repeat it with UNIQUE",
                      registry_store_trouble(executor->registry));
        break;
    }
}

static void claim_unique_key(struct task *task)
{
    struct registry *registry = task->executor->registry;
    struct kept_task *failed = kept_find(registry, task->failed_id);
    if (failed)
        kept_drop(failed);
    task->executor->storing_unique_count++;
    for (struct task *other = registry->checking; other; other = other->next)
        other->overtaken |= blob_equal(other->record.unique, task->record.unique);
}

void append_task(struct task *task)
{
    struct executor *executor = task->executor;
    task->durable = true;
    task->start_by_ns = NEVER;
    if (!submit_take_id(task))
        return;
    if (task->record.unique)
        claim_unique_key(task);
    executor->storing_count++;
    task->op = (struct store_op){
        .kind = STORE_APPEND,
        .done = appended,
        .queue = executor->queue,
        .task = &task->record,
        .append = {executor->settings.backlog, executor->settings.backlog_bytes},
    };
    if (executor->registry->fleet)
        claims_join_append(task);
    task->request->set_load(task->request, sizeof *task + task->record.payload_size);
    store_submit(executor->registry->store, &task->op);
}
