#include "daemon/registry/claims.h"

#include "daemon/registry/crew.h"
#include "daemon/registry/parents.h"
#include "daemon/registry/scheduler.h"
#include "daemon/store/lease.h"

#define NEAREST_HORIZON (25 * MILLISECOND)
#define FARTHEST_HORIZON (250 * MILLISECOND)
#define MOST_AHEAD 4096
#define MOST_BYTES (16 * MIB)

static const struct lease *lease_of(const struct executor *executor)
{
    return store_lease(executor->registry->store);
}

bool claim_has_ended(const struct task *task)
{
    return task->record.claim && !lease_covers(lease_of(task->executor), task->record.claim);
}

void claims_leave(const struct task *task)
{
    task->executor->claims.more = true;
    task->executor->claims.surplus |= task->record.claim != 0;
}

void claims_abandon_ended(struct executor *executor)
{
    struct task *task, *next;
    DL_FOREACH_SAFE(executor->tasks, task, next) {
        if (!claim_has_ended(task))
            continue;
        if (task_withdraw(task))
            feed_shelve(task);
        else if (task->place == PLACE_POOL)
            attempt_stop(executor->crew->handler, &task->attempt, STOP_NOW);
    }
}

/* What "about to start" means. Brief tasks are claimed this far ahead, or the threads would stand
 * idle during each commit. */
static int64_t horizon_ns(const struct executor *executor)
{
    return MIN(MAX(3 * executor->claims.round_trip_ns, NEAREST_HORIZON), FARTHEST_HORIZON);
}

/* What has not started this long after the last claim goes back. */
static int64_t patience_ns(const struct executor *executor)
{
    return 4 * horizon_ns(executor);
}

static void turn_spans(struct executor *executor)
{
    struct claims *claims = &executor->claims;
    int64_t now_ns = loop_now(executor->registry->loop);
    if (now_ns < claims->span_end_ns)
        return;
    claims->brief_before = now_ns < claims->span_end_ns + horizon_ns(executor) ? claims->brief : 0;
    claims->brief = 0;
    claims->span_end_ns = now_ns + horizon_ns(executor);
}

void claims_note_attempt(struct executor *executor, int64_t run_ns)
{
    turn_spans(executor);
    executor->claims.brief += run_ns < horizon_ns(executor);
}

/* The threads that the pool would give to tasks now. */
static uint64_t free_threads(const struct executor *executor, const struct pool_figures *pool)
{
    const struct pool_settings *settings = &executor->settings.pool;
    uint64_t eligible = pool->queued + executor_unloaded(executor);
    bool timed = settings->grow_after_ns != POOL_GROW_ON_FULL_QUEUE;
    uint64_t threads = MAX(MAX(settings->core, pool->threads), executor->waiting_parents + 1);
    if (eligible > settings->queue || (timed && settings->grow_after_ns <= patience_ns(executor)))
        threads = settings->max;
    else if (timed) /* The pool tells by a queued task when to grow. */
        threads = MAX(threads, pool->active + 1);
    threads = MIN(threads, settings->max);
    return threads - MIN(threads, pool->active);
}

static bool lacks_a_resource(const struct executor *executor)
{
    for (struct resource **used = executor->uses; *used; used++)
        if (resource_limit(*used) == 0 || executor->holding >= resource_limit(*used))
            return true;
    return false;
}

/* How many claimed tasks should be waiting in the pool's queue. */
static uint64_t wanted(struct executor *executor, const struct pool_figures *pool)
{
    const struct claims *claims = &executor->claims;
    const struct settings *settings = &executor->settings;
    if (scheduler_earliest_start_ns(executor) >
        loop_now(executor->registry->loop) + horizon_ns(executor))
        return 0;
    uint64_t at_once = free_threads(executor, pool);
    if (pool->queued > pool->queued_stored) /* One takes its turn among those in memory. */
        at_once = MAX(at_once, 1);
    if (settings->rate.starts || executor->uses[0] || executor->breaker.open ||
        executor->outage.open)
        at_once = MIN(at_once, !lacks_a_resource(executor));
    turn_spans(executor);
    uint64_t ahead = MAX(claims->brief, claims->brief_before);
    return at_once + MIN(ahead, MIN(settings->pool.queue, MOST_AHEAD));
}

/* Ids from different hosts tell nothing of the order, so the pool gets that of the claims. A chain
 * of keys, though, compares with ids. */
static void rank_as_claimed(struct task *task)
{
    struct executor *executor = task->executor;
    if (executor->settings.pool.order != POOL_LIFO && !(task->record.key && executor->keys))
        task->slot.rank.sequence = store_next_id(executor->registry->store) ?: task->record.id;
}

static void receive(struct store_row *row)
{
    struct task *task = task_from_row(row);
    rank_as_claimed(task);
    task->awaited = waits_include_parent(task->executor->registry, task->record.id);
    feed_receive(task);
}

static void claimed(struct store_op *op)
{
    struct executor *executor = executor_of_queue(op->queue);
    struct claims *claims = &executor->claims;
    int64_t now_ns = loop_now(executor->registry->loop);
    claims->claiming = false;
    free(op->fetch.only.items);
    free(claims->kept.items);
    claims->kept = (struct store_ids){0};
    executor_touch(executor);
    if (op->status != STORE_OK) { /* It may have been committed all the same. */
        claims->more = claims->surplus = true;
        claims->retry_ns = now_ns + STORE_RETRY_NS;
        return;
    }
    claims->retry_ns = 0;
    claims->round_trip_ns += (now_ns - claims->asked_ns - claims->round_trip_ns) / 4;
    if (op->fetch.only.count > 0)
        claims->more |= op->fetch.more;
    else if (op->fetch.count > 0)
        claims->more = op->fetch.more || claims->surplus;
    if (op->rows)
        claims->claimed_ns = now_ns;
    for (struct store_row *row = op->rows; row; row = row->next)
        receive(row);
    store_rows_free(op->rows);
}

/* With no other claim under way, the tasks in memory are all that this host knows it has. */
static const struct store_ids *list_kept(struct executor *executor)
{
    struct store_ids *kept = &executor->claims.kept;
    kept->items = NEW_ARRAY(uint64_t, executor->loaded_count);
    for (struct task *task = executor->tasks; task; task = task->next)
        if (task->loaded)
            kept->items[kept->count++] = task->record.id;
    return kept;
}

/* Takes over `only`. */
static void claim(struct executor *executor, uint64_t count, uint64_t bytes, struct store_ids only)
{
    struct claims *claims = &executor->claims;
    claims->claiming = true;
    claims->asked_ns = loop_now(executor->registry->loop);
    claims->op = (struct store_op){
        .kind = STORE_FETCH,
        .done = claimed,
        .queue = executor->queue,
        .fetch = {.reversed = executor->settings.pool.order == POOL_LIFO,
                  .count = (uint32_t)count,
                  .bytes = bytes,
                  .keep_only = claims->surplus ? list_kept(executor) : NULL,
                  .only = only},
    };
    claims->surplus = false;
    store_submit(executor->registry->store, &claims->op);
}

static void shelve_beyond(struct pool *pool, uint64_t count)
{
    while (pool_figures(pool).queued_stored > count) {
        struct task *last = task_of_slot(pool_last_stored(pool));
        if (last && task_withdraw(last))
            feed_shelve(last);
    }
}

static bool may_claim(const struct executor *executor)
{
    const struct lease *lease = lease_of(executor);
    return executor->unwritten_count == 0 && lease_covers(lease, lease_id(lease));
}

/* A claim that follows an append sees its task, and can share its commit. */
static uint64_t appending_unclaimed(const struct executor *executor)
{
    return executor->storing_count - executor->claims.appending;
}

static bool is_worth_claiming(const struct executor *executor)
{
    return (executor->claims.more || appending_unclaimed(executor) > 0) && may_claim(executor);
}

/* What is left of `want` after the tasks that are claimed, or about to be. */
static uint64_t room(const struct executor *executor, const struct pool_figures *pool,
                     uint64_t want)
{
    const struct claims *claims = &executor->claims;
    uint64_t asked = claims->appending + (claims->claiming ? claims->op.fetch.count : 0);
    return want - MIN(want, pool->queued_stored + asked);
}

static uint64_t room_bytes(const struct executor *executor, const struct pool_figures *pool)
{
    uint64_t most = MIN(executor->settings.pool.queue_bytes, MOST_BYTES);
    return most - MIN(most, pool->queued_stored_bytes + executor->claims.appending_bytes);
}

static bool is_about_to_start(const struct task *task)
{
    struct executor *executor = task->executor;
    const struct task_record *record = &task->record;
    if (record->state != TASK_QUEUED || record->key || record->unique || !feed_is_open(executor) ||
        executor->claims.surplus || !may_claim(executor))
        return false;
    struct pool_figures pool = pool_figures(executor->crew->pool);
    return room(executor, &pool, wanted(executor, &pool)) > executor_ready_on_disk(executor) &&
           room_bytes(executor, &pool) >= record->payload_size;
}

void claims_join_append(struct task *task)
{
    struct claims *claims = &task->executor->claims;
    task->op.append.wants_claim = is_about_to_start(task);
    if (!task->op.append.wants_claim) {
        executor_touch(task->executor);
        return;
    }
    claims->appending++;
    claims->appending_bytes += task->record.payload_size;
}

void claims_take_appended(struct task *task)
{
    struct executor *executor = task->executor;
    struct claims *claims = &executor->claims;
    claims->appending--;
    claims->appending_bytes -= task->record.payload_size;
    if (task->op.status == STORE_ERROR) { /* It may have been committed all the same. */
        claims->surplus = true;
    } else if (task->op.append.claim) {
        task->record.claim = task->op.append.claim;
        claims->claimed_ns = loop_now(executor->registry->loop);
        rank_as_claimed(task);
    }
}

/* Shelves what waits in vain, and says how much more to claim. Returns when to look again. */
static int64_t balance(struct executor *executor, uint64_t *count, uint64_t *bytes)
{
    struct pool_figures pool = pool_figures(executor->crew->pool);
    int64_t now_ns = loop_now(executor->registry->loop);
    /* The store gives nothing during a pause, so an empty claim has proved nothing. */
    executor->claims.more |= executor->pause.active;
    uint64_t want = wanted(executor, &pool);
    if (pool.queued_stored > want && now_ns - executor->claims.claimed_ns >= patience_ns(executor))
        shelve_beyond(executor->crew->pool, want);
    *bytes = room_bytes(executor, &pool);
    /* Asking for much more than there is would leave no room for the appends that follow. */
    uint64_t known = executor_unloaded(executor) + executor->storing_count;
    if (is_worth_claiming(executor) && (*bytes > 0 || pool.queued_stored == 0))
        *count = MIN(room(executor, &pool, want), 2 * known + 1);

    int64_t start_ns = scheduler_earliest_start_ns(executor);
    if (pool.queued_stored > 0)
        return now_ns + patience_ns(executor);
    return start_ns != NEVER && start_ns > now_ns + horizon_ns(executor)
               ? start_ns - horizon_ns(executor)
               : NEVER;
}

/* During a drain the host claims only what its running tasks wait for. */
static void claim_children(struct executor *executor)
{
    if (executor->registry->phase != REGISTRY_DRAINING || executor->awaited_count == 0 ||
        !executor_is_hosted(executor) || !is_worth_claiming(executor))
        return;
    struct store_ids children = parents_absent_children(executor);
    executor->claims.more = false; /* until there is another child, or news */
    if (children.count > 0)
        claim(executor, children.count, MOST_BYTES, children);
    else
        free(children.items);
}

int64_t claims_tend(struct executor *executor)
{
    struct claims *claims = &executor->claims;
    uint64_t count = 0, bytes = 0;
    int64_t next_ns = feed_is_open(executor) ? balance(executor, &count, &bytes) : NEVER;
    if (claims->retry_ns > loop_now(executor->registry->loop))
        return MIN(next_ns, claims->retry_ns);
    if (claims->surplus && claims->appending > 0) /* list_kept() would miss those */
        return next_ns;
    if (!claims->claiming)
        claim_children(executor);
    if (!claims->claiming && (count > 0 || claims->surplus) &&
        executor->registry->phase != REGISTRY_CLOSED)
        claim(executor, count, bytes, (struct store_ids){0});
    return next_ns;
}
