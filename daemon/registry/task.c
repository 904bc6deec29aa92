#include "daemon/registry/task.h"

#include "daemon/registry/crew.h"
#include "daemon/registry/keys.h"
#include "daemon/registry/outcome.h"
#include "daemon/registry/scheduler.h"
#include "daemon/registry/waits.h"

/* An attempt that is quick to stop has ended, and freed its keys, before anyone is told. */
#define STOPPING_GRACE_NS (250 * MILLISECOND)

struct task *task_new(struct executor *executor)
{
    struct task *task = must(malloc(sizeof *task));
    *task = (struct task){.executor = executor, .start_by_ns = NEVER};
    return task;
}

struct task *task_from_row(struct store_row *row)
{
    struct task *task = task_new(executor_of_queue(row->queue));
    task->durable = true;
    task->record = row->record;
    row->record = (struct task_record){0};
    task->slot.rank = (struct pool_rank){task->record.priority, task->record.id};
    return task;
}

void task_free(struct task *task)
{
    timer_set(task->executor->registry->loop, &task->timer, NEVER);
    task_record_clear(&task->record);
    blob_unref(task->shown.output);
    free(task);
}

void task_enroll(struct task *task)
{
    struct executor *executor = task->executor;
    HASH_ADD_BY_ID(executor->registry->tasks, record.id, task);
    executor->registry->highest_enrolled =
        MAX(executor->registry->highest_enrolled, task->record.id);
    DL_APPEND(executor->tasks, task);
    executor->transient_count += !task->durable;
    executor->loaded_count += task->loaded;
}

struct task *task_find(const struct registry *registry, uint64_t id)
{
    struct task *task = NULL;
    if (id <= registry->highest_enrolled)
        HASH_FIND_BY_ID(registry->tasks, id, task);
    return task;
}

void task_retire(struct task *task)
{
    struct executor *executor = task->executor;
    HASH_DEL(executor->registry->tasks, task);
    DL_DELETE(executor->tasks, task);
    executor->transient_count -= !task->durable;
    executor->loaded_count -= task->loaded;
    keys_leave(task);
    if (executor->registry->phase != REGISTRY_OPEN)
        waits_task_left_memory(executor->registry, task->record.id);
    executor_touch(executor);
    task_free(task);
}

int64_t task_deadline_ns(const struct task *task)
{
    return registry_ns_of(task->executor->registry, task->record.deadline_ms);
}

bool task_is_running(const struct task *task)
{
    return task->place == PLACE_POOL && atomic_load(&task->started_ns) != 0;
}

static int64_t expiry_ns(const struct task *task)
{
    return MIN(task_deadline_ns(task), task->start_by_ns);
}

static void grace_has_passed(struct timer *timer)
{
    task_show_as_expired(CONTAINER_OF(timer, struct task, timer));
}

static void time_has_come(struct timer *timer)
{
    struct task *task = CONTAINER_OF(timer, struct task, timer);
    struct loop *loop = task->executor->registry->loop;
    if (task->place != PLACE_DELAY && expiry_ns(task) > loop_now(loop)) {
        timer_set(loop, timer, expiry_ns(task)); /* The store's clock has been put back. */
    } else if (!task_withdraw(task)) {
        /* The attempt's own thread stops it at the deadline. */
        timer->fire = grace_has_passed;
        timer_set(loop, timer,
                  clock_add(MAX(task_deadline_ns(task), loop_now(loop)), STOPPING_GRACE_NS));
    } else if (expiry_ns(task) <= loop_now(loop)) {
        task_expire(task);
    } else {
        task_enqueue(task);
    }
}

static void enter(struct task *task, enum task_place place)
{
    struct registry *registry = task->executor->registry;
    int64_t due_ns = place == PLACE_DELAY ? registry_ns_of(registry, task->record.due_ms) : NEVER;
    task->place = place;
    task->timer.fire = time_has_come;
    timer_set(registry->loop, &task->timer, MIN(due_ns, expiry_ns(task)));
    executor_touch(task->executor);
}

void task_prepare(struct task *task)
{
    struct task_record *record = &task->record;
    struct registry *registry = task->executor->registry;
    record->state = TASK_QUEUED;
    task->probe = task->cut_off = false;
    task->slot.bytes = record->payload_size;
    task->slot.stored = task->durable;
    task->slot.ready_ns = task->durable
                              ? registry_ns_of(registry, MAX(record->submitted_ms, record->due_ms))
                              : loop_now(registry->loop);
    task->attempt = (struct attempt){
        .task_id = record->id,
        .number = record->attempts + 1,
        .durable = task->durable,
        .leased = record->claim != 0,
        .payload = blob_slice(record->payload),
        .deadline_ns = task_deadline_ns(task),
        .latest_deadline_ns = task_deadline_ns(task),
    };
    task->expires_ns = expiry_ns(task);
    atomic_store_explicit(&task->started_ns, 0, memory_order_relaxed);
}

void task_entered_pool(struct task *task)
{
    enter(task, PLACE_POOL);
}

void task_enqueue(struct task *task)
{
    task_prepare(task);
    scheduler_close_gate_if_needed(task->executor);
    pool_offer(task->executor->crew->pool, &task->slot, POOL_FORCE);
    task_entered_pool(task);
}

/* A parked task that is not durable takes up queue capacity as if it were queued. */
static void count_parked(struct task *task, int change)
{
    struct executor *executor = task->executor;
    if (task->place == PLACE_PROBED)
        executor->probed_count += change;
    if (task->durable)
        return;
    executor->parked_count += change;
    executor->parked_bytes += change * (int64_t)task->record.payload_size;
    if (task->place == PLACE_DELAY)
        executor->delayed_count += change;
    if (task->place == PLACE_KEY)
        executor->behind_key_count += change;
    scheduler_report_outside(executor);
}

void task_park(struct task *task, enum task_place place)
{
    enter(task, place);
    if (place == PLACE_PROBED)
        DL_APPEND2(task->executor->probed, task, side_prev, side_next);
    count_parked(task, 1);
}

void task_schedule(struct task *task)
{
    if (task->record.due_ms <= registry_now_ms(task->executor->registry)) {
        task_enqueue(task);
        return;
    }
    task->record.state = TASK_DELAYED;
    task_park(task, PLACE_DELAY);
}

bool task_withdraw(struct task *task)
{
    struct executor *executor = task->executor;
    switch (task->place) {
    case PLACE_NONE:
        return true;
    case PLACE_SETTLING:
        return false;
    case PLACE_POOL:
        if (!pool_remove(executor->crew->pool, &task->slot))
            return false;
        break;
    case PLACE_PROBED:
        DL_DELETE2(executor->probed, task, side_prev, side_next);
        __attribute__((fallthrough));
    case PLACE_DELAY:
    case PLACE_KEY:
        count_parked(task, -1);
        break;
    }
    task->place = PLACE_NONE;
    return true;
}
