#include "daemon/registry/feed.h"
#include "daemon/registry/outcome.h"

/* Lets deletions gather, and running attempts notice their own deadlines. */
#define UNHURRIED_NS (50 * MILLISECOND)

void sweep_by(struct executor *executor, int64_t due_ns)
{
    if (due_ns != NEVER)
        timer_advance(executor->registry->loop, &executor->sweep.timer, due_ns);
}

void sweep_for(struct executor *executor, const struct task_record *record)
{
    struct registry *registry = executor->registry;
    if (!task_state_is_final(record->state)) {
        sweep_by(executor, registry_ns_of(registry, record->deadline_ms));
        if (record->state == TASK_DELAYED)
            sweep_by(executor, registry_ns_of(registry, record->due_ms));
        return;
    }
    bool too_much = executor->queue->counts.kept_bytes > executor->settings.keep_bytes;
    int64_t wait_ns = clock_add(too_much ? 0 : executor->settings.keep_ns, UNHURRIED_NS);
    sweep_by(executor, clock_add(loop_now(registry->loop), wait_ns));
}

/* Returns whether it ended any. */
static bool expire_overdue(struct registry *registry, struct store_row *rows)
{
    bool ended = false;
    for (struct store_row *row = rows; row; row = row->next) {
        struct task *task = task_find(registry, row->record.id);
        if (!task)
            task_enroll(task = task_from_row(row));
        if (!task_withdraw(task))
            continue;
        if (task->record.cancelling)
            task_cancel(task, CANCELLED_ON_REQUEST);
        else
            task_expire(task);
        ended = true;
    }
    return ended;
}

static void swept(struct store_op *op)
{
    struct executor *executor = executor_of_queue(op->queue);
    struct registry *registry = executor->registry;
    int64_t now_ns = loop_now(registry->loop);
    executor->sweep.running = false;
    if (op->status != STORE_OK) {
        sweep_by(executor, now_ns + STORE_RETRY_NS);
        return;
    }
    feed_receive_rows(op->rows);
    if (op->sweep.overdue)
        sweep_by(executor,
                 now_ns + (expire_overdue(registry, op->sweep.overdue) ? 0 : UNHURRIED_NS));
    store_rows_free(op->sweep.overdue);
    sweep_by(executor, registry_ns_of(registry, op->sweep.next_ms));
    executor_touch(executor);
}

static void begin_sweep(struct timer *timer)
{
    struct executor *executor = CONTAINER_OF(timer, struct executor, sweep.timer);
    struct registry *registry = executor->registry;
    struct sweep *sweep = &executor->sweep;
    if (registry->phase != REGISTRY_OPEN)
        return;
    /* One under way sees all that has been stored so far, but not a newer `keep`. */
    if (sweep->running) {
        sweep_by(executor, loop_now(registry->loop) + UNHURRIED_NS);
        return;
    }
    if (executor->unwritten_count > 0) {
        sweep_by(executor, loop_now(registry->loop) + STORE_RETRY_NS);
        return;
    }
    sweep->running = true;
    sweep->op = (struct store_op){
        .kind = STORE_SWEEP,
        .done = swept,
        .queue = executor->queue,
        .sweep = {.now_ms = registry_now_ms(registry),
                  .keep_ms = executor->settings.keep_ns / MILLISECOND,
                  .keep_bytes = executor->settings.keep_bytes},
    };
    store_submit(registry->store, &sweep->op);
}

void sweep_init(struct sweep *sweep)
{
    sweep->timer.fire = begin_sweep;
}
