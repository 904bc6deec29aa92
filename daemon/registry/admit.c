/* Admission of tasks that are not durable. */
#include "daemon/registry/admit.h"
#include "daemon/registry/crew.h"
#include "daemon/registry/kept.h"
#include "daemon/registry/keys.h"
#include "daemon/registry/outcome.h"
#include "daemon/registry/parents.h"
#include "daemon/registry/scheduler.h"

static void enroll(struct task *task)
{
    struct kept_task *failed = kept_find(task->executor->registry, task->failed_id);
    if (failed)
        kept_drop(failed);
    task->executor->counters.submitted++;
    task_enroll(task);
    unique_claim(task);
}

/* May free the task. */
static void answer_accepted(struct task *task, bool hold_caller)
{
    struct task_view view = {task->record, task->executor, .durable = false};
    if (task->call || hold_caller)
        waits_follow_submit(task->request, &view, task->call ? WAIT_FOR_RESULT : WAIT_TO_GIVE_ID,
                            task->parent_id, hold_caller);
    else
        answer_integer(task->request, (int64_t)task->record.id);
}

static void aim_at(struct task *task, struct executor *executor)
{
    struct registry *registry = executor->registry;
    int64_t ready_ns = task->record.due_ms ? registry_ns_of(registry, task->record.due_ms)
                                           : loop_now(registry->loop);
    task->executor = executor;
    task->start_by_ns = clock_add(ready_ns, executor->settings.queue_timeout_ns);
}

static void accept_regardless(struct task *task, bool hold_caller)
{
    enroll(task);
    if (keys_are_contended(task)) {
        task->record.state = TASK_QUEUED; /* whatever its delay, as a stored one would be */
        task_park(task, PLACE_KEY);
    } else {
        task_schedule(task);
    }
    keys_join(task);
    answer_accepted(task, hold_caller);
}

static bool try_accept(struct task *task)
{
    struct executor *executor = task->executor;
    const struct pool_settings *settings = &executor->settings.pool;
    /* Free threads would otherwise turn any number of newcomers into tasks that await a retry. */
    if (executor->parked_count >= settings->queue + settings->max)
        return false;
    if (task->record.due_ms || keys_are_contended(task)) {
        if (!pool_can_queue(executor->crew->pool, task->record.payload_size, false))
            return false;
        accept_regardless(task, false);
        return true;
    }
    task_prepare(task);
    if (!scheduler_offer(task))
        return false;
    enroll(task);
    task_entered_pool(task);
    keys_join(task);
    answer_accepted(task, false);
    return true;
}

static bool try_executor(struct task *task, struct executor *executor)
{
    aim_at(task, executor);
    if (!executor->settings.durable)
        return !executor->blocked && try_accept(task);
    const struct store_counts *counts = &executor->queue->counts;
    if (executor_backlog(executor) + executor->storing_count >= executor->settings.backlog ||
        counts->backlog_bytes + task->record.payload_size > executor->settings.backlog_bytes)
        return false;
    append_task(task);
    return true;
}

static bool try_overflow(struct task *task)
{
    struct executor *home = task->executor;
    int32_t priority = task->record.priority;
    /* In another executor it would lose its place in its key's order. */
    struct executor *other = task->record.key ? NULL : home->overflow;
    for (; other; other = other->overflow) {
        task->record.priority = task->slot.rank.priority =
            other->settings.pool.order == POOL_PRIORITY ? priority : 0;
        if (try_executor(task, other)) {
            home->counters.overflowed++;
            return true;
        }
    }
    task->record.priority = task->slot.rank.priority = priority;
    aim_at(task, home);
    return false;
}

static void discard(struct task *task)
{
    task_end(task, TASK_DISCARDED, blob_printf("the queue of %s was full", task->executor->name));
}

static void discard_newcomer(struct task *task)
{
    struct registry *registry = task->executor->registry;
    struct request *request = task->request;
    struct wait_terms terms = {.id = task->record.id, .until_ns = NEVER};
    bool call = task->call;
    enroll(task);
    discard(task);
    if (call)
        registry_wait(registry, request, terms);
    else
        answer_integer(request, (int64_t)terms.id);
}

static void discard_oldest_for(struct task *task)
{
    struct pool *pool = task->executor->crew->pool;
    while (pool_can_queue(pool, task->record.payload_size, true)) {
        struct task *oldest = task_of_slot(pool_evict_oldest(pool));
        if (oldest) {
            oldest->place = PLACE_NONE;
            discard(oldest);
        }
        if (try_accept(task))
            return;
        if (!oldest)
            break;
    }
    discard_newcomer(task);
}

static void refuse_as_full(struct task *task)
{
    const struct pool_settings *settings = &task->executor->settings.pool;
    submit_refuse(task, "BUSY", "%s is full (max: %u, queue: %ju, queue_bytes: %ju)%s",
                  task->executor->name, settings->max, (uintmax_t)settings->queue,
                  (uintmax_t)settings->queue_bytes,
                  task->executor->pause.active ? ", and paused" : "");
}

bool admit_task(struct task *task)
{
    struct executor *executor = task->executor;
    if (!submit_take_id(task) || try_executor(task, executor) || try_overflow(task))
        return true;
    switch (executor->settings.pool.reject) {
    case POOL_CALLER_RUNS:
        executor->counters.caller_runs++;
        task->slot.urgent = true;
        accept_regardless(task, true);
        break;
    case POOL_DISCARD:
        discard_newcomer(task);
        break;
    case POOL_DISCARD_OLDEST:
        discard_oldest_for(task);
        break;
    case POOL_BLOCK:
        return false;
    case POOL_ABORT:
        refuse_as_full(task);
        break;
    }
    return true;
}

static void block_timed_out(struct timer *timer)
{
    struct task *task = CONTAINER_OF(timer, struct task, timer);
    DL_DELETE(task->executor->blocked, task);
    executor_touch(task->executor);
    refuse_as_full(task);
}

void admit_block(struct task *task)
{
    DL_APPEND(task->executor->blocked, task);
    task->timer.fire = block_timed_out;
    timer_set(task->executor->registry->loop, &task->timer,
              MIN(task->block_end_ns, task_deadline_ns(task)));
    task->request->set_load(task->request, LOAD_FULL);
}

void admit_blocked(struct executor *executor)
{
    /* Out of sight, or each would yield to those behind it. */
    struct task *waiting = executor->blocked, *task, *next;
    executor->blocked = NULL;
    bool draining = executor->registry->phase != REGISTRY_OPEN;
    DL_FOREACH_SAFE(waiting, task, next) {
        /* Once one finds no room, the rest need not try, unless a stop is to turn them away. */
        if (executor->blocked && !draining) {
            DL_CONCAT(executor->blocked, waiting);
            return;
        }
        DL_DELETE(waiting, task);
        timer_set(executor->registry->loop, &task->timer, NEVER);
        if (task->call && task->request->caller->gone)
            submit_refuse(task, "CANCELLED", "the caller has gone");
        else if (!submit_try(task))
            admit_block(task);
    }
}
