#include "daemon/registry/waits.h"

#include "daemon/registry/outcome.h"
#include "daemon/registry/parents.h"
#include "daemon/registry/visit.h"

struct wait_group {
    uint64_t id;
    struct wait *waits;
    UT_hash_handle hh;
};

static struct wait_group *find_group(const struct registry *registry, uint64_t id)
{
    struct wait_group *group;
    HASH_FIND_BY_ID(registry->waits, id, group);
    return group;
}

/* Frees the wait and returns its request, to be answered. */
static struct request *end_wait(struct wait *wait)
{
    struct registry *registry = wait->target.executor->registry;
    struct request *request = wait->request;
    struct wait_group *group = wait->group;
    parent_remove_wait(wait);
    timer_set(registry->loop, &wait->timeout, NEVER);
    DL_DELETE(group->waits, wait);
    if (!group->waits) {
        HASH_DEL(registry->waits, group);
        free(group);
    }
    blob_unref(wait->target.key);
    free(wait);
    return request;
}

static void answer_result(struct request *request, const struct task_record *record)
{
    static const char *const codes[TASK_STATES] = {
        [TASK_FAILED] = "FAILED",
        [TASK_DISCARDED] = "DISCARDED",
        [TASK_EXPIRED] = "EXPIRED",
        [TASK_CANCELLED] = "CANCELLED",
    };
    const char *code = codes[record->state];
    request->deliver(request, &(struct answer){.kind = code ? ANSWER_ERROR : ANSWER_BYTES,
                                               .word = code,
                                               .bytes = blob_slice(record->output),
                                               .result_of = record->id});
}

static bool is_satisfied(enum wait_kind kind, uint32_t attempts, const struct task_view *view)
{
    return task_state_is_final(view->record.state) ||
           (kind == WAIT_FOR_ATTEMPT && task_view_failed_attempts(view) > attempts);
}

static void satisfy(struct request *request, enum wait_kind kind, const struct task_view *view)
{
    if (kind == WAIT_FOR_RESULT)
        answer_result(request, &view->record);
    else if (kind == WAIT_FOR_ATTEMPT)
        answer_json(request, task_view_json(view));
    else
        answer_integer(request, (int64_t)view->record.id);
}

void waits_notify(const struct task_view *view)
{
    struct wait_group *group = find_group(view->executor->registry, view->record.id);
    struct wait *wait, *next;
    DL_FOREACH_SAFE(group ? group->waits : NULL, wait, next) {
        enum wait_kind kind = wait->kind;
        if (is_satisfied(kind, wait->attempts, view))
            satisfy(end_wait(wait), kind, view);
    }
}

void waits_notify_gone(struct registry *registry, uint64_t id)
{
    struct wait_group *group = find_group(registry, id);
    struct wait *wait, *next;
    DL_FOREACH_SAFE(group ? group->waits : NULL, wait, next) {
        answer_error(end_wait(wait), "NOTFOUND", "task %ju was purged or is no longer kept",
                     (uintmax_t)id);
    }
}

void waits_list_absent(const struct registry *registry, struct store_ids *ids,
                       struct store_ids *attempts)
{
    ids->items = NEW_ARRAY(uint64_t, HASH_COUNT(registry->waits));
    attempts->items = NEW_ARRAY(uint64_t, HASH_COUNT(registry->waits));
    for (struct wait_group *group = registry->waits; group; group = group->hh.next) {
        if (task_find(registry, group->id))
            continue;
        uint32_t fewest = UINT32_MAX;
        for (struct wait *wait = group->waits; wait; wait = wait->next)
            if (wait->kind == WAIT_FOR_ATTEMPT)
                fewest = MIN(fewest, wait->attempts);
        ids->items[ids->count++] = group->id;
        attempts->items[attempts->count++] = fewest;
    }
}

bool waits_include(const struct registry *registry, uint64_t id)
{
    return find_group(registry, id);
}

bool waits_include_parent(const struct registry *registry, uint64_t id)
{
    const struct wait_group *group = find_group(registry, id);
    const struct wait *wait = group ? group->waits : NULL;
    while (wait && !wait->parent)
        wait = wait->next;
    return wait;
}

static void answer_timeout(struct request *request, uint64_t id)
{
    answer_error(request, "TIMEOUT", "task %ju has not ended yet", (uintmax_t)id);
}

static void time_out(struct timer *timer)
{
    struct wait *wait = CONTAINER_OF(timer, struct wait, timeout);
    uint64_t id = wait->target.id;
    answer_timeout(end_wait(wait), id);
}

static struct request *give_up(struct wait *wait)
{
    struct task *task = task_find(wait->target.executor->registry, wait->target.id);
    bool unwanted = wait->own_task && wait->prev == wait && task && !task->durable &&
                    task->record.attempts == 0;
    struct request *request = end_wait(wait);
    if (unwanted && task_withdraw(task))
        task_cancel(task, "its caller left before it started");
    return request;
}

static void abandon(void *wait)
{
    answer_error(give_up(wait), "CANCELLED", "the caller has gone");
}

void wait_refuse_as_deadlock(struct wait *wait)
{
    struct executor *executor = wait->target.executor;
    answer_deadlock(give_up(wait), executor);
}

static bool is_stranded(const struct wait *wait)
{
    const struct registry *registry = wait->target.executor->registry;
    /* The task may run on another host, or else this one claims it. */
    if (registry->fleet && registry->phase == REGISTRY_DRAINING && wait->parent)
        return false;
    return registry->phase == REGISTRY_CLOSED ||
           (registry->phase != REGISTRY_OPEN && !task_find(registry, wait->target.id));
}

static void refuse_for_stop(struct wait *wait)
{
    uintmax_t id = wait->target.id;
    struct task *task = task_find(wait->target.executor->registry, id);
    if (wait->parent)
        wait->parent->cut_off = true;
    if (task && !task->durable)
        answer_error(end_wait(wait), "CANCELLED", CANCELLED_BY_STOP);
    else
        answer_error(end_wait(wait), "SHUTDOWN",
                     "the daemon is stopping; task %ju is stored and runs after the restart", id);
}

static void refuse_stranded(struct wait_group *group)
{
    struct wait *wait, *next;
    DL_FOREACH_SAFE(group ? group->waits : NULL, wait, next) {
        if (is_stranded(wait))
            refuse_for_stop(wait);
    }
}

void waits_task_left_memory(struct registry *registry, uint64_t id)
{
    refuse_stranded(find_group(registry, id));
}

void waits_review_for_stop(struct registry *registry)
{
    struct wait_group *group, *next;
    HASH_ITER(hh, registry->waits, group, next) {
        refuse_stranded(group);
    }
}

static struct wait *add_wait(struct request *request, const struct task_view *view,
                             enum wait_kind kind)
{
    struct registry *registry = view->executor->registry;
    struct wait_group *group = find_group(registry, view->record.id);
    if (!group) {
        group = NEW(struct wait_group);
        group->id = view->record.id;
        HASH_ADD_BY_ID(registry->waits, id, group);
    }
    struct wait *wait = must(malloc(sizeof *wait));
    *wait = (struct wait){
        .request = request,
        .kind = kind,
        .target = {view->record.id, view->executor, blob_ref(view->record.key)},
        .timeout.fire = time_out,
        .group = group,
    };
    DL_APPEND(group->waits, wait);
    return wait;
}

/* May end the wait. */
static void begin(struct wait *wait, uint64_t parent_id)
{
    struct registry *registry = wait->target.executor->registry;
    struct task *parent = parent_of(registry, wait->request->caller, parent_id);
    if (parent)
        parent_add_wait(parent, wait);
    if (is_stranded(wait))
        refuse_for_stop(wait);
    else if (parent && parent_would_deadlock(parent, &wait->target))
        wait_refuse_as_deadlock(wait);
    else if (wait->kind != WAIT_TO_GIVE_ID)
        request_on_abandon(wait->request, abandon, wait);
}

void waits_follow_submit(struct request *request, const struct task_view *view, enum wait_kind kind,
                         uint64_t parent, bool hold_caller)
{
    struct wait *wait = add_wait(request, view, kind);
    wait->own_task = true;
    request->set_load(request, hold_caller ? LOAD_FULL : 0);
    begin(wait, parent);
}

static void wait_for(const struct visit *visit, struct sighting *sighting)
{
    const struct wait_terms *terms = &visit->terms;
    struct request *request = visit->request;
    enum wait_kind kind = terms->for_attempt ? WAIT_FOR_ATTEMPT : WAIT_FOR_RESULT;
    if (is_satisfied(kind, terms->attempts, &sighting->view)) {
        satisfy(request, kind, &sighting->view);
    } else if (terms->until_ns <= loop_now(visit->registry->loop)) {
        answer_timeout(request, visit->id);
    } else {
        struct wait *wait = add_wait(request, &sighting->view, kind);
        wait->attempts = terms->attempts;
        if (sighting->task && sighting->task->place == PLACE_SETTLING)
            store_hurry(visit->registry->store);
        timer_set(visit->registry->loop, &wait->timeout, terms->until_ns);
        request->set_load(request, 0);
        begin(wait, terms->parent);
    }
}

void registry_wait(struct registry *registry, struct request *request, struct wait_terms terms)
{
    visit_task(&(struct visit){registry, request, terms.id, .found = wait_for, .terms = terms});
}
