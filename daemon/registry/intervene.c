/* CANCEL, RETRY and PURGE of one task. Each is answered once its effect is stored. */
#include "daemon/registry/outcome.h"
#include "daemon/registry/visit.h"

static void confirm_ok(struct request *request)
{
    answer_word(request, "OK");
}

static void confirm_one(struct request *request)
{
    answer_integer(request, 1);
}

static void refuse(const struct visit *visit, enum task_state state, const char *rule)
{
    answer_error(visit->request, "CONFLICT", "task %ju is %s: %s", (uintmax_t)visit->id,
                 task_state_name(state), rule);
}

static bool put_off_while_settling(const struct visit *visit, const struct sighting *sighting)
{
    bool settling = sighting->task && sighting->task->place == PLACE_SETTLING;
    if (settling)
        visit_after(visit, sighting->task);
    return settling;
}

/* Every ending goes through memory, which keeps the feed from starting the task meanwhile. */
static struct task *bring_into_memory(struct sighting *sighting)
{
    if (!sighting->task)
        task_enroll(sighting->task = task_from_row(sighting->row));
    return sighting->task;
}

static void cancel_and_confirm(const struct visit *visit, struct task *task, const char *reason,
                               void (*confirm)(struct request *request))
{
    struct visit confirmation = *visit;
    confirmation.confirm = confirm;
    if (task->durable)
        visit_after(&confirmation, task);
    else
        confirm(visit->request);
    task_cancel(task, reason);
}

static void write_done(struct store_op *op)
{
    struct visit *visit = CONTAINER_OF(op, struct visit, op);
    feed_receive_rows(op->rows);
    if (op->status == STORE_DISK_FULL || op->status == STORE_ERROR)
        answer_store_failure(visit->registry, visit->request);
    else if (op->kind == STORE_MARK_CANCELLING && op->mark.only_if_claimed &&
             op->status != STORE_OK)
        visit_task(visit);
    else if (op->kind == STORE_REQUEUE && op->status != STORE_OK)
        answer_error(visit->request, "CONFLICT", "task %ju has changed its state meanwhile",
                     (uintmax_t)visit->id);
    else
        visit->confirm(visit->request);
    free(visit);
}

static void write_and_confirm(const struct visit *visit, struct store_op op,
                              void (*confirm)(struct request *request))
{
    struct visit *copy = NEW(struct visit);
    *copy = *visit;
    copy->confirm = confirm;
    copy->op = op;
    copy->op.id = visit->id;
    copy->op.done = write_done;
    visit->request->set_load(visit->request, LOAD_OF_LOOKUP);
    store_submit(visit->registry->store, &copy->op);
}

static void cancel_running(const struct visit *visit, struct task *task)
{
    task_cancel_attempt(task);
    struct store_op mark = {.kind = STORE_MARK_CANCELLING, .queue = task->executor->queue};
    if (task->durable)
        write_and_confirm(visit, mark, confirm_ok);
    else
        confirm_ok(visit->request);
}

static bool runs_on_another_host(const struct sighting *sighting)
{
    return sighting->row && sighting->view.record.state == TASK_RUNNING;
}

static void cancel(const struct visit *visit, struct sighting *sighting)
{
    enum task_state state = sighting->view.record.state;
    struct store_op mark = {.kind = STORE_MARK_CANCELLING, .mark.only_if_claimed = true};
    if (put_off_while_settling(visit, sighting))
        return;
    if (state == TASK_CANCELLED)
        confirm_ok(visit->request);
    else if (task_state_is_final(state) && !(state == TASK_FAILED && sighting->view.durable))
        refuse(visit, state, "it has ended already");
    else if (runs_on_another_host(sighting))
        write_and_confirm(visit, mark, confirm_ok);
    else if (task_withdraw(bring_into_memory(sighting)))
        cancel_and_confirm(visit, sighting->task, CANCELLED_ON_REQUEST, confirm_ok);
    else
        cancel_running(visit, sighting->task);
}

void registry_cancel(struct registry *registry, struct request *request, uint64_t id)
{
    visit_task(&(struct visit){registry, request, id, .found = cancel});
}

static void purge(const struct visit *visit, struct sighting *sighting)
{
    enum task_state state = sighting->view.record.state;
    if (put_off_while_settling(visit, sighting))
        return;
    if (visit->state != ANY_STATE && visit->state != state) {
        refuse(visit, state, "it has changed its state meanwhile");
    } else if (runs_on_another_host(sighting)) {
        refuse(visit, state, "cancel it first");
    } else if (sighting->kept) {
        kept_drop(sighting->kept);
        confirm_one(visit->request);
    } else if (task_withdraw(bring_into_memory(sighting))) {
        sighting->task->purged = true;
        cancel_and_confirm(visit, sighting->task, "it was purged", confirm_one);
    } else {
        bool stopping = sighting->task->overdue || sighting->task->record.cancelling;
        refuse(visit, TASK_RUNNING, stopping ? "it is still being stopped" : "cancel it first");
    }
}

void registry_purge(struct registry *registry, struct request *request, uint64_t id,
                    enum task_state state)
{
    visit_task(&(struct visit){registry, request, id, .found = purge, .state = state});
}

static void retry(const struct visit *visit, struct sighting *sighting)
{
    const struct task_record *record = &sighting->view.record;
    bool backing_off = record->state == TASK_DELAYED && record->attempts > 0;
    struct store_op requeue = {
        .kind = STORE_REQUEUE,
        .queue = sighting->view.executor->queue,
        .requeue.even_delayed = visit->now,
    };
    if (put_off_while_settling(visit, sighting))
        return;
    if (record->state != TASK_FAILED && !(backing_off && visit->now)) {
        refuse(visit, record->state,
               "only a failed task can be retried, or with NOW one that is backing off");
    } else if (sighting->view.durable) {
        write_and_confirm(visit, requeue, confirm_one);
    } else if (sighting->task) {
        task_withdraw(sighting->task);
        sighting->task->record.due_ms = 0;
        task_enqueue(sighting->task);
        confirm_one(visit->request);
    } else {
        refuse(visit, record->state, "it is not durable, so its payload is gone");
    }
}

void registry_retry(struct registry *registry, struct request *request, uint64_t id, bool now)
{
    visit_task(&(struct visit){registry, request, id, .found = retry, .now = now});
}
