#include "daemon/registry/feed.h"

#include "daemon/registry/crew.h"
#include "daemon/registry/keys.h"
#include "daemon/registry/outcome.h"

#define LARGEST_WINDOW 4096
#define LARGEST_WINDOW_BYTES (16 * MIB)
#define MOST_FETCHED_FOR_THREADS 64

bool feed_is_open(const struct executor *executor)
{
    return executor_is_hosted(executor) && executor->registry->phase == REGISTRY_OPEN;
}

static bool is_within_boundary(const struct executor *executor, struct pool_rank rank)
{
    const struct feed *feed = &executor->feed;
    return feed->extent == FEED_EVERYTHING ||
           (feed->extent == FEED_UP_TO_BOUNDARY &&
            pool_rank_precedes(executor->settings.pool.order, rank, feed->boundary));
}

static void leave_on_disk(const struct task *task)
{
    struct executor *executor = task->executor;
    if (executor->registry->fleet) {
        claims_leave(task);
    } else if (is_within_boundary(executor, task->slot.rank)) {
        executor->feed.extent = FEED_UP_TO_BOUNDARY;
        executor->feed.boundary = task->slot.rank;
        executor->feed.overtaken = true;
    }
}

void feed_shelve(struct task *task)
{
    leave_on_disk(task);
    if (task->executor->registry->phase != REGISTRY_OPEN)
        keys_stored_task_left(task);
    task_retire(task);
}

static bool belongs_in_memory(const struct task *task)
{
    const struct executor *executor = task->executor;
    if (!task->record.payload && task->record.payload_size > 0)
        return false;
    if (executor->registry->fleet && (!task->record.claim || claim_has_ended(task)))
        return false;
    if (executor->registry->phase == REGISTRY_DRAINING)
        return task->awaited && executor_is_hosted(executor);
    return feed_is_open(executor) && is_within_boundary(executor, task->slot.rank);
}

void feed_place(struct task *task)
{
    if (task->record.cancelling)
        task_cancel(task, CANCELLED_ON_REQUEST);
    else if (!belongs_in_memory(task))
        feed_shelve(task);
    else if (!keys_hold_back(task))
        task_enqueue(task);
}

void feed_receive(struct task *task)
{
    struct executor *executor = task->executor;
    bool ready = task->record.state == TASK_QUEUED && !task->record.behind_key;
    sweep_for(executor, &task->record);
    executor_touch(executor);
    if (task_find(executor->registry, task->record.id)) {
        task_free(task);
    } else if (!ready) {
        if (task->record.state == TASK_FAILED) /* the store found it unreadable */
            task_announce(task);
        task_free(task);
    } else if (!belongs_in_memory(task) && !task->record.cancelling) {
        leave_on_disk(task);
        task_free(task);
    } else {
        task->loaded = true;
        task_enroll(task);
        feed_place(task);
    }
}

void feed_receive_rows(struct store_row *rows)
{
    for (struct store_row *row = rows; row; row = row->next)
        feed_receive(task_from_row(row));
    store_rows_free(rows);
}

void feed_shelve_all(struct executor *executor)
{
    bool draining = executor->registry->phase == REGISTRY_DRAINING;
    struct task *task, *next;
    DL_FOREACH_SAFE(executor->tasks, task, next) {
        if (task->durable && !(draining && task->awaited) && task_withdraw(task))
            feed_shelve(task);
    }
}

void feed_rewind(struct executor *executor)
{
    bool has_window = executor->queue->counts.ready && !executor->registry->fleet;
    executor->feed.extent = has_window ? FEED_NOTHING : FEED_EVERYTHING;
    executor->feed.overtaken = true;
    executor_touch(executor);
}

bool feed_has_more(const struct executor *executor)
{
    /* A failing disk must not hold up the tasks that do not need it. */
    return (executor->feed.extent != FEED_EVERYTHING || executor->claims.more) &&
           feed_is_open(executor) && executor->unwritten_count == 0 && executor->feed.retry_ns == 0;
}

bool feed_is_ahead_of(const struct executor *executor, const struct pool_task *task)
{
    return feed_has_more(executor) && !task->urgent && !task->stored &&
           !is_within_boundary(executor, task->rank);
}

static void fetched(struct store_op *op)
{
    struct executor *executor = executor_of_queue(op->queue);
    struct registry *registry = executor->registry;
    struct feed *feed = &executor->feed;
    feed->fetching = false;
    feed->retry_ns = 0;
    executor_touch(executor);
    if (op->status != STORE_OK) {
        log_limited(&registry->store_log, "%s: cannot read the backlog: %s", executor->name,
                    registry_store_trouble(registry));
        feed->retry_ns = loop_now(registry->loop) + STORE_RETRY_NS;
    } else if (!feed->overtaken) {
        feed->extent = op->fetch.more ? FEED_UP_TO_BOUNDARY : FEED_EVERYTHING;
        feed->boundary = op->fetch.from;
        feed_receive_rows(op->rows);
        return;
    }
    store_rows_free(op->rows);
}

static void fetch(struct executor *executor, uint64_t count, uint64_t bytes)
{
    struct feed *feed = &executor->feed;
    feed->fetching = true;
    feed->overtaken = false;
    feed->op = (struct store_op){
        .kind = STORE_FETCH,
        .done = fetched,
        .queue = executor->queue,
        .fetch = {.reversed = executor->settings.pool.order == POOL_LIFO,
                  .from_start = feed->extent == FEED_NOTHING,
                  .from = feed->boundary,
                  .count = (uint32_t)count,
                  .bytes = bytes},
    };
    store_submit(executor->registry->store, &feed->op);
}

int64_t feed_tend(struct executor *executor)
{
    const struct pool_settings *settings = &executor->settings.pool;
    struct feed *feed = &executor->feed;
    if (executor->registry->fleet)
        return claims_tend(executor);
    if (!feed_is_open(executor) || (feed->extent == FEED_EVERYTHING && executor->loaded_count == 0))
        return NEVER;
    struct pool *pool = executor->crew->pool;
    uint64_t window = MAX(MIN(settings->queue, LARGEST_WINDOW), 1);
    uint64_t window_bytes = MIN(settings->queue_bytes, LARGEST_WINDOW_BYTES);

    struct pool_figures held = pool_figures(pool);
    while (held.queued_stored > window ||
           (held.queued_stored > 1 && held.queued_stored_bytes > window_bytes)) {
        struct task *last = task_of_slot(pool_last_stored(pool));
        if (last && task_withdraw(last))
            feed_shelve(last);
        held = pool_figures(pool);
    }

    /* While outcomes cannot be written, starting more would only add to what a crash repeats. */
    if (feed->extent == FEED_EVERYTHING || feed->fetching || executor->pause.active ||
        executor->unwritten_count > 0)
        return NEVER;
    if (feed->retry_ns > loop_now(executor->registry->loop))
        return feed->retry_ns;
    if (held.queued_stored <= window / 2 && held.queued_stored_bytes <= window_bytes / 2) {
        uint32_t free_threads = settings->max - MIN(held.active, settings->max);
        fetch(executor, window - held.queued_stored + MIN(free_threads, MOST_FETCHED_FOR_THREADS),
              (window_bytes - held.queued_stored_bytes) * 3 / 4);
    }
    return NEVER;
}
