#include "daemon/registry/keys.h"

#include "daemon/registry/outcome.h"

/* One key's tasks in the order accepted. Only the first may be anywhere but PLACE_KEY. */
struct key_chain {
    struct executor *executor;
    struct task_record probe; /* holds the key */
    struct task *tasks;
    struct loop_call advance;
    struct timer retry;
    bool asking;
    uint64_t asked_for; /* the sequence of the task that was first then */
    struct store_op op;
    UT_hash_handle hh;
};

static struct key_chain *find_chain(const struct task *task)
{
    struct key_chain *chain = NULL;
    const struct blob *key = task->record.key;
    if (key)
        HASH_FIND(hh, task->executor->keys, key->data, key->size, chain);
    return chain;
}

static bool has_stored_tasks(const struct executor *executor)
{
    return executor_backlog(executor) + executor->queue->counts.failed + executor->storing_count >
           0;
}

/* Deferred, so that a long chain of tasks that end at once does not recurse. */
static void advance_soon(struct key_chain *chain)
{
    loop_defer(chain->executor->registry->loop, &chain->advance);
}

static void release(struct task *task)
{
    task_withdraw(task);
    task_schedule(task);
}

static void store_answered(struct store_op *op)
{
    struct key_chain *chain = CONTAINER_OF(op, struct key_chain, op);
    struct registry *registry = chain->executor->registry;
    struct task *first = chain->tasks;
    chain->asking = false;
    if (!first || first->slot.rank.sequence != chain->asked_for)
        advance_soon(chain);
    else if (op->status != STORE_OK && op->status != STORE_NOT_FOUND)
        timer_set(registry->loop, &chain->retry, loop_now(registry->loop) + STORE_RETRY_NS);
    else if (op->status == STORE_NOT_FOUND || op->existing_id > chain->asked_for)
        release(first);
    else if (registry->phase != REGISTRY_OPEN && !task_find(registry, op->existing_id) &&
             task_withdraw(first))
        task_cancel(first, CANCELLED_BY_STOP);
}

/* Another host's larger id would pass for a later task, and hide this host's earlier ones. */
static void ask_store(struct key_chain *chain)
{
    struct store *store = chain->executor->registry->store;
    chain->asking = true;
    chain->asked_for = chain->tasks->slot.rank.sequence;
    chain->op = (struct store_op){
        .kind = STORE_FIND_KEY,
        .done = store_answered,
        .queue = chain->executor->queue,
        .task = &chain->probe,
        .find_key.highest_id = store_last_id(store),
    };
    store_submit(store, &chain->op);
}

static void chain_free(struct key_chain *chain)
{
    timer_set(chain->executor->registry->loop, &chain->retry, NEVER);
    HASH_DEL(chain->executor->keys, chain);
    task_record_clear(&chain->probe);
    free(chain);
}

static void advance(struct loop_call *call)
{
    struct key_chain *chain = CONTAINER_OF(call, struct key_chain, advance);
    struct task *first = chain->tasks;
    if (chain->asking || (first && first->place != PLACE_KEY))
        return;
    if (!first) {
        chain_free(chain);
    } else if (first->durable) {
        keys_leave(first);
        task_withdraw(first);
        feed_place(first);
    } else if (has_stored_tasks(chain->executor)) {
        ask_store(chain);
    } else {
        release(first);
    }
}

static void retry(struct timer *timer)
{
    advance_soon(CONTAINER_OF(timer, struct key_chain, retry));
}

static void insert(struct key_chain *chain, struct task *task)
{
    struct task *before = chain->tasks ? chain->tasks->chain_prev : NULL;
    while (before && before->slot.rank.sequence > task->slot.rank.sequence)
        before = before == chain->tasks ? NULL : before->chain_prev;
    DL_APPEND_ELEM2(chain->tasks, before, task, chain_prev, chain_next);
    task->chain = chain;
}

bool keys_are_contended(const struct task *task)
{
    struct key_chain *chain = find_chain(task);
    return (chain && chain->tasks) || (task->record.key && has_stored_tasks(task->executor));
}

void keys_join(struct task *task)
{
    struct blob *key = task->record.key;
    if (!key)
        return;
    struct key_chain *chain = find_chain(task);
    if (!chain) {
        chain = NEW(struct key_chain);
        chain->executor = task->executor;
        chain->probe.key = blob_ref(key);
        chain->advance.run = advance;
        chain->retry.fire = retry;
        HASH_ADD_KEYPTR(hh, task->executor->keys, key->data, key->size, chain);
    }
    insert(chain, task);
    if (chain->tasks == task)
        advance_soon(chain);
}

bool keys_hold_back(struct task *task)
{
    struct key_chain *chain = find_chain(task);
    if (!chain || !chain->tasks || chain->tasks->slot.rank.sequence > task->slot.rank.sequence)
        return false;
    /* The chain may be waiting for a stored task that is behind this one from another host. */
    if (task->record.id > store_last_id(task->executor->registry->store))
        return false;
    insert(chain, task);
    task_park(task, PLACE_KEY);
    return true;
}

void keys_leave(struct task *task)
{
    struct key_chain *chain = task->chain;
    if (!chain)
        return;
    DL_DELETE2(chain->tasks, task, chain_prev, chain_next);
    task->chain = NULL;
    advance_soon(chain);
}

void keys_review(struct executor *executor)
{
    for (struct key_chain *chain = executor->keys; chain; chain = chain->hh.next)
        advance_soon(chain);
}

void keys_stored_task_left(const struct task *task)
{
    struct key_chain *chain = find_chain(task);
    if (chain)
        advance_soon(chain);
}
