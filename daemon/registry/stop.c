/* What each phase of a stop does to the tasks in memory. */
#include "daemon/registry/crew.h"
#include "daemon/registry/keys.h"
#include "daemon/registry/outcome.h"
#include "daemon/registry/waits.h"

static bool can_start_in_time(const struct task *task)
{
    const struct registry *registry = task->executor->registry;
    const struct override *pause = &task->executor->pause;
    if (registry->phase != REGISTRY_DRAINING)
        return false;
    if (pause->active && !(pause->end.armed && pause->end.due_ns < registry->drain_end_ns))
        return false;
    return task->record.due_ms < registry_ms_of(registry, registry->drain_end_ns);
}

void stop_cancel_hopeless(struct executor *executor)
{
    struct task *task, *next;
    DL_FOREACH_SAFE(executor->tasks, task, next) {
        if (!task->durable && !can_start_in_time(task) && task_withdraw(task))
            task_cancel(task, CANCELLED_BY_STOP);
    }
}

static void wind_down(struct executor *executor)
{
    feed_shelve_all(executor);
    keys_review(executor);
    stop_cancel_hopeless(executor);
    if (executor->registry->phase >= REGISTRY_KILLING)
        for (struct task *task = executor->tasks; task; task = task->next)
            if (task->place == PLACE_POOL)
                attempt_stop(executor->crew->handler, &task->attempt, STOP_NOW);
    executor_touch(executor);
}

void registry_enter(struct registry *registry, enum registry_phase phase)
{
    registry->phase = phase;
    if (phase == REGISTRY_DRAINING)
        registry->drain_end_ns =
            clock_add(loop_now(registry->loop), registry->config->shutdown_timeout_ns);
    for (struct executor *executor = registry->executors; executor; executor = executor->hh.next)
        wind_down(executor);
    waits_review_for_stop(registry);
}

bool registry_has_tasks(const struct registry *registry)
{
    return registry->tasks != NULL;
}

bool registry_has_threads(const struct registry *registry)
{
    return registry->crews > 0;
}
