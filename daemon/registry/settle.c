/* Makes an outcome visible. One that the disk refuses stays in memory until it is written. */
#include "daemon/registry/fleet.h"
#include "daemon/registry/kept.h"
#include "daemon/registry/keys.h"
#include "daemon/registry/outcome.h"
#include "daemon/registry/visit.h"
#include "daemon/registry/waits.h"

void task_announce(struct task *task)
{
    struct task_view view = {task->record, task->executor, task->durable};
    bool purged_after_its_end = task->purged && task_state_is_final(task->shown.state);
    if (!purged_after_its_end)
        task->executor->counters.ended[task->record.state]++;
    waits_notify(&view);
}

static void write_outcome(struct task *task);

static void write_again(struct timer *timer)
{
    write_outcome(CONTAINER_OF(timer, struct task, timer));
}

static void set_unwritten(struct task *task, bool unwritten)
{
    task->executor->unwritten_count += unwritten - task->unwritten;
    task->unwritten = unwritten;
}

static void write_failed(struct task *task)
{
    struct registry *registry = task->executor->registry;
    log_limited(&registry->store_log, "the outcome of task %ju is not stored yet: %s",
                (uintmax_t)task->record.id, registry_store_trouble(registry));
    set_unwritten(task, true);
    task->timer.fire = write_again;
    timer_set(registry->loop, &task->timer, loop_now(registry->loop) + STORE_RETRY_NS);
    visits_fail(task->visits);
    task->visits = NULL;
}

/* Another host was first, so the store knows better than memory what has become of the task. */
static void give_way(struct task *task)
{
    struct registry *registry = task->executor->registry;
    struct visit *visits = task->visits;
    if (task->record.claim && !task->unwritten)
        log_limited(&registry->store_log, "the outcome of task %ju came after this host's lease",
                    (uintmax_t)task->record.id);
    set_unwritten(task, false);
    task->place = PLACE_NONE;
    task->executor->claims.surplus = true;
    feed_shelve(task);
    for (struct visit *visit = visits; visit; visit = visit->next)
        visit->confirm = NULL;
    visits_resume(visits);
    fleet_catch_up(registry->fleet);
}

static void write_as_cancelled(struct task *task)
{
    task->record.state = TASK_CANCELLED;
    task->record.finished_ms = registry_now_ms(task->executor->registry);
    blob_replace(&task->record.output, blob_printf(CANCELLED_ON_REQUEST));
    write_outcome(task);
}

static void outcome_written(struct store_op *op)
{
    struct task *task = CONTAINER_OF(op, struct task, op);
    struct executor *executor = task->executor;
    struct store_row *released = op->rows;
    if (op->status == STORE_DISK_FULL || op->status == STORE_ERROR) {
        write_failed(task);
        return;
    }
    if (op->status == STORE_CANCELLING) {
        write_as_cancelled(task);
        return;
    }
    if (op->status != STORE_OK && executor->registry->fleet) {
        give_way(task);
        return;
    }
    struct visit *visits = task->visits;
    set_unwritten(task, false);
    task->place = PLACE_NONE;
    task_announce(task);
    sweep_for(executor, &task->record);
    keys_stored_task_left(task);
    task_retire(task);
    feed_receive_rows(released);
    visits_resume(visits);
}

static bool holds_nothing_up(const struct task *task)
{
    const struct registry *registry = task->executor->registry;
    return task->record.state == TASK_SUCCEEDED && !task->record.key && !task->purged &&
           !registry->fleet && !waits_include(registry, task->record.id);
}

static void write_outcome(struct task *task)
{
    task->op = (struct store_op){
        .kind = task->purged ? STORE_REMOVE : STORE_SETTLE,
        .done = outcome_written,
        .queue = task->executor->queue,
        .task = &task->record,
        .id = task->record.id,
        .settle.was_ready = task->loaded && !task->unwritten,
    };
    if (holds_nothing_up(task))
        store_submit_unhurried(task->executor->registry->store, &task->op);
    else
        store_submit(task->executor->registry->store, &task->op);
}

void task_settle(struct task *task)
{
    if (task->durable) {
        timer_set(task->executor->registry->loop, &task->timer, NEVER);
        task->place = PLACE_SETTLING;
        write_outcome(task);
        return;
    }
    task_announce(task);
    if (task->record.state == TASK_DELAYED) {
        task_schedule(task);
        return;
    }
    kept_add(task);
    task_retire(task);
}
