#include "daemon/registry/parents.h"

#include "daemon/registry/crew.h"
#include "daemon/registry/scheduler.h"

struct task *parent_of(struct registry *registry, const struct caller *caller, uint64_t claimed)
{
    struct task *task = claimed ? task_find(registry, claimed) : NULL;
    if (task && !(task_is_running(task) && registry_is_admin(registry, caller)))
        task = NULL;
    if (!task && caller->handler_group)
        task = crew_task_of_group(registry, caller->handler_group);
    return task;
}

void parent_add_wait(struct task *parent, struct wait *wait)
{
    struct registry *registry = parent->executor->registry;
    struct task *child = task_find(registry, wait->target.id);
    if (child)
        child->awaited = true;
    else if (registry->fleet && registry->phase == REGISTRY_DRAINING)
        wait->target.executor->claims.more = true;
    if (!parent->waits) {
        DL_APPEND2(registry->parents, parent, side_prev, side_next);
        parent->executor->waiting_parents++;
    }
    wait->parent = parent;
    DL_APPEND2(parent->waits, wait, sibling_prev, sibling_next);
    wait->target.executor->awaited_count++;
    executor_touch(wait->target.executor);
    executor_touch(parent->executor);
}

void parent_remove_wait(struct wait *wait)
{
    struct task *parent = wait->parent;
    if (!parent)
        return;
    wait->parent = NULL;
    wait->target.executor->awaited_count--;
    DL_DELETE2(parent->waits, wait, sibling_prev, sibling_next);
    if (!parent->waits) {
        DL_DELETE2(parent->executor->registry->parents, parent, side_prev, side_next);
        parent->executor->waiting_parents--;
    }
}

void parent_finished(struct task *task)
{
    while (task->waits)
        parent_remove_wait(task->waits);
}

static void set_stuck(struct task *task, bool stuck)
{
    int change = stuck - task->stuck;
    task->stuck = stuck;
    task->executor->stuck += change;
    for (struct resource **used = task->executor->uses; *used; used++)
        (*used)->stuck += change;
    for (struct resource_hold *hold = task->holds; hold; hold = hold->next)
        hold->resource->stuck += change;
}

static bool holds_key_of(const struct task *task, const struct wait_target *target)
{
    return task->stuck && task->executor == target->executor &&
           blob_equal(task->record.key, target->key);
}

/* Supposing that the stuck tasks never end. What an operator has paused will be resumed. */
static bool can_start_on(const struct executor *executor)
{
    uint32_t max = MAX(executor->settings.pool.max, sizer_target(&executor->sizing.sizer).max);
    if (executor->stuck > 0 && executor->stuck >= max)
        return false;
    for (struct resource **used = executor->uses; *used; used++)
        if ((*used)->stuck > 0 && (*used)->stuck >= MAX((*used)->configured, resource_limit(*used)))
            return false;
    return true;
}

static bool is_key_stuck(const struct task *asker, const struct wait_target *target)
{
    const struct task *parent = target->key ? target->executor->registry->parents : NULL;
    while (parent && !holds_key_of(parent, target))
        parent = parent->side_next;
    return parent || holds_key_of(asker, target);
}

static bool can_end(const struct task *asker, const struct wait_target *target)
{
    const struct executor *executor = target->executor;
    const struct task *task = task_find(executor->registry, target->id);
    if (task && (task->place == PLACE_SETTLING || scheduler_has_started(task)))
        return !task->stuck;
    /* One that is not accepted yet may overflow. If it does not, the wait itself will tell. */
    bool may_move = target->id == 0 && !target->key;
    while (executor && !can_start_on(executor))
        executor = may_move && !executor->settings.durable ? executor->overflow : NULL;
    return executor && !is_key_stuck(asker, target);
}

static bool free_one_parent(struct registry *registry, const struct task *asker)
{
    for (struct task *parent = registry->parents; parent; parent = parent->side_next) {
        if (!parent->stuck || parent == asker)
            continue;
        const struct wait *wait = parent->waits;
        while (wait && can_end(asker, &wait->target))
            wait = wait->sibling_next;
        if (!wait) {
            set_stuck(parent, false);
            return true;
        }
    }
    return false;
}

static void set_all_stuck(struct task *asker, bool stuck)
{
    set_stuck(asker, stuck);
    for (struct task *other = asker->executor->registry->parents; other; other = other->side_next)
        set_stuck(other, stuck);
}

/* Takes every waiting parent for stuck, then frees those whose waits can end even so. */
bool parent_would_deadlock(struct task *parent, const struct wait_target *target)
{
    bool hopeless;
    set_all_stuck(parent, true);
    do
        hopeless = !can_end(parent, target);
    while (hopeless && free_one_parent(parent->executor->registry, parent));
    set_all_stuck(parent, false);
    return hopeless;
}

static struct wait *find_hopeless_wait(struct registry *registry)
{
    for (struct task *parent = registry->parents; parent; parent = parent->side_next)
        for (struct wait *wait = parent->waits; wait; wait = wait->sibling_next)
            if (parent_would_deadlock(parent, &wait->target))
                return wait;
    return NULL;
}

void parents_review(struct registry *registry)
{
    for (struct wait *wait; (wait = find_hopeless_wait(registry));)
        wait_refuse_as_deadlock(wait);
}

struct task *parents_queued_child(const struct executor *executor)
{
    for (struct task *parent = executor->registry->parents; parent; parent = parent->side_next) {
        for (struct wait *wait = parent->waits; wait; wait = wait->sibling_next) {
            struct task *child = task_find(executor->registry, wait->target.id);
            if (child && child->executor == executor && child->place == PLACE_POOL &&
                !scheduler_has_started(child))
                return child;
        }
    }
    return NULL;
}

struct store_ids parents_absent_children(const struct executor *executor)
{
    struct store_ids ids = {NEW_ARRAY(uint64_t, executor->awaited_count), 0};
    for (struct task *parent = executor->registry->parents; parent; parent = parent->side_next)
        for (struct wait *wait = parent->waits; wait; wait = wait->sibling_next)
            if (wait->target.executor == executor &&
                !task_find(executor->registry, wait->target.id))
                ids.items[ids.count++] = wait->target.id;
    return ids;
}

void answer_deadlock(struct request *request, struct executor *executor)
{
    executor->counters.deadlocks++;
    answer_error(request, "DEADLOCK",
                 "tasks that wait for other tasks hold every thread of %s, or a resource or key "
                 "that this one needs; raise the limit, or give the children another executor",
                 executor->name);
}
