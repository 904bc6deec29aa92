#include "daemon/observe/observe.h"
#include "daemon/registry/admit.h"
#include "daemon/registry/kept.h"
#include "daemon/registry/parents.h"

void submit_refuse(struct task *task, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    if (strcmp(code, "BUSY") == 0 || strcmp(code, "SHUTDOWN") == 0)
        task->executor->counters.rejected++;
    task->executor->counters.rejected_shutdown += strcmp(code, "SHUTDOWN") == 0;
    observe_executor(task->executor);
    answer_error(task->request, code, "%s", text);
    free(text);
    task_free(task);
}

void submit_answer_duplicate(struct task *task, uint64_t existing_id, bool same_payload)
{
    if (!same_payload) {
        submit_refuse(task, "CONFLICT", "task %ju has this UNIQUE key and another payload",
                      (uintmax_t)existing_id);
        return;
    }
    struct wait_terms terms = {.id = existing_id, .until_ns = NEVER, .parent = task->parent_id};
    if (task->call)
        registry_wait(task->executor->registry, task->request, terms);
    else
        answer_integer(task->request, (int64_t)existing_id);
    task_free(task);
}

bool submit_take_id(struct task *task)
{
    struct registry *registry = task->executor->registry;
    uint64_t sequence = store_next_id(registry->store);
    if (sequence == 0) {
        task->executor->counters.rejected_disk++;
        submit_refuse(task, "BUSY", "no id is left: %s", registry_store_trouble(registry));
        return false;
    }
    task->slot.rank = (struct pool_rank){task->record.priority, sequence};
    task->record.id = task->durable ? sequence : task->failed_id ?: sequence;
    return true;
}

/* An earlier task with the key may have overflowed, so every executor on that way is asked. */
static bool is_duplicate_in_memory(struct task *task)
{
    task->failed_id = 0;
    for (struct executor *holder = task->executor; holder; holder = holder->overflow) {
        struct unique_key *unique = unique_find(holder, task->record.unique);
        if (!unique)
            continue;
        struct digest digest = digest_of(blob_slice(task->record.payload));
        bool same_payload = memcmp(&digest, &unique->digest, sizeof digest) == 0;
        struct kept_task *kept = kept_find(holder->registry, unique->id);
        if (same_payload && kept && kept->view.record.state == TASK_FAILED) {
            task->failed_id = unique->id;
            return false;
        }
        submit_answer_duplicate(task, unique->id, same_payload);
        return true;
    }
    return false;
}

static bool is_open_to(struct task *task)
{
    struct executor *executor = task->executor;
    struct registry *registry = executor->registry;
    enum registry_phase last_phase = task->durable     ? REGISTRY_KILLING
                                     : task->parent_id ? REGISTRY_DRAINING
                                                       : REGISTRY_OPEN;
    if (registry->phase > last_phase)
        submit_refuse(task, "SHUTDOWN", "the daemon is stopping");
    else if (!executor->config)
        submit_refuse(task, "NOTFOUND", "%s is not in this daemon's config", executor->name);
    else if (!executor_is_hosted(executor))
        submit_refuse(task, "ERR", "%s has no handler: give it a command, worker, plugin or http",
                      executor->name);
    else
        return true;
    return false;
}

static bool is_new_and_welcome(struct task *task)
{
    return is_open_to(task) && !(task->record.unique && is_duplicate_in_memory(task));
}

static bool store_or_admit(struct task *task)
{
    task->durable |= task->executor->settings.durable;
    if (!task->durable)
        return admit_task(task);
    append_task(task);
    return true;
}

static bool look_for_stored_duplicate(struct task *task, struct executor *holder);

static void looked_for_duplicate(struct store_op *op)
{
    struct task *task = CONTAINER_OF(op, struct task, op);
    struct executor *holder = executor_of_queue(op->queue);
    struct registry *registry = holder->registry;
    DL_DELETE(registry->checking, task);
    feed_receive_rows(op->rows);
    if (op->status == STORE_DUPLICATE || op->status == STORE_CONFLICT)
        submit_answer_duplicate(task, op->existing_id, op->status == STORE_DUPLICATE);
    else if (op->status != STORE_NOT_FOUND)
        submit_refuse(task, "STORE", "%s", registry_store_trouble(registry));
    else if (task->overtaken)
        submit_proceed(task);
    else if (!look_for_stored_duplicate(task, holder->overflow) && is_new_and_welcome(task) &&
             !store_or_admit(task))
        admit_block(task);
}

/* Asks the store about `holder`, or the first after it that has keys there. */
static bool look_for_stored_duplicate(struct task *task, struct executor *holder)
{
    while (holder && holder->queue->counts.unique_keys + holder->storing_unique_count == 0)
        holder = holder->overflow;
    if (!holder)
        return false;
    task->op = (struct store_op){
        .kind = STORE_FIND_UNIQUE,
        .done = looked_for_duplicate,
        .queue = holder->queue,
        .task = &task->record,
    };
    DL_APPEND(holder->registry->checking, task);
    task->request->set_load(task->request, LOAD_FULL);
    store_submit(holder->registry->store, &task->op);
    return true;
}

bool submit_try(struct task *task)
{
    if (!is_new_and_welcome(task))
        return true;
    task->overtaken = false;
    /* An append looks for itself, but only in its own executor. */
    struct executor *holder = task->durable ? task->executor->overflow : task->executor;
    if (task->record.unique && look_for_stored_duplicate(task, holder))
        return true;
    return store_or_admit(task);
}

void submit_proceed(struct task *task)
{
    if (!submit_try(task))
        admit_block(task);
}

static struct blob *blob_if_present(struct slice bytes)
{
    return bytes.data ? blob_new(bytes.data, bytes.size) : NULL;
}

static struct task *task_of(struct executor *executor, struct request *request,
                            const struct submission *submission)
{
    struct registry *registry = executor->registry;
    struct task *task = task_new(executor);
    task->request = request;
    task->durable = submission->durable || executor->settings.durable;
    task->call = submission->call;
    task->block_end_ns =
        clock_add(loop_now(registry->loop), executor->settings.pool.block_timeout_ns);
    struct task_record *record = &task->record;
    record->priority = submission->priority;
    record->owner = request->caller->uid;
    record->submitted_ms = registry_now_ms(registry);
    record->payload_size = submission->payload.size;
    record->payload = blob_new(submission->payload.data, submission->payload.size);
    record->key = blob_if_present(submission->key);
    record->unique = blob_if_present(submission->unique);
    if (submission->delay_ms > 0) {
        record->state = TASK_DELAYED;
        record->due_ms = registry_ms_after(registry, submission->delay_ms * MILLISECOND);
    }
    if (submission->deadline_ms != NEVER) {
        record->deadline_ms = registry_ms_of(registry, clock_now_ns()) + submission->deadline_ms;
        executor->counters.latest_deadline_ms = submission->deadline_ms;
    }
    return task;
}

/* Returns false if it has refused the task. */
static bool bind_to_waiting_parent(struct task *task, struct task *parent)
{
    struct executor *executor = task->executor;
    struct task_record *record = &task->record;
    /* With UNIQUE the task may have ended already. The wait itself will tell. */
    struct wait_target target = {.executor = executor, .key = record->key};
    if (!record->unique && parent_would_deadlock(parent, &target)) {
        answer_deadlock(task->request, executor);
        task_free(task);
        return false;
    }
    task->awaited = true;
    int64_t budget_end_ns = parent->attempt.deadline_ns;
    if (budget_end_ns != NEVER)
        record->deadline_ms =
            MIN(record->deadline_ms ?: NEVER, registry_ms_of(executor->registry, budget_end_ns));
    return true;
}

void registry_submit(struct registry *registry, struct request *request,
                     const struct submission *submission)
{
    struct executor *executor = executor_for_request(registry, request, submission->executor);
    if (!executor)
        return;
    if (submission->has_priority && executor->settings.pool.order != POOL_PRIORITY) {
        answer_error(request, "ERR", "PRIORITY needs `order: priority` on %s", executor->name);
        return;
    }
    struct task *task = task_of(executor, request, submission);
    struct task *parent = parent_of(registry, request->caller, submission->parent);
    task->parent_id = parent ? parent->record.id : 0;
    bool awaited = parent && (submission->call || submission->awaited);
    if (!awaited || bind_to_waiting_parent(task, parent))
        submit_proceed(task);
}
