#include "daemon/registry/fleet.h"

#include <limits.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/version.h"
#include "daemon/registry/keys.h"
#include "daemon/registry/outcome.h"
#include "daemon/registry/waits.h"
#include "daemon/store/lease.h"
#include "daemon/tuning/history.h"
#include "daemon/tuning/tuning.h"

/* A host sweeps on time for what it stored itself. This is for what a departed one has left. */
#define SWEEP_FOR_OTHERS_NS SECOND
/* Bounds the share of the store's time that asking after awaited tasks takes. */
#define REST_PER_WATCHED_NS (20 * MICROSECOND)

struct fleet {
    struct registry *registry;
    struct lease *lease;
    uint32_t held; /* the lease that ran at the last look, or 0 */
    struct timer lease_end;
    uint64_t reported_revision;
    int64_t started_at_ms;

    struct watch wake_up;
    bool reading, read_again;
    uint64_t readings, last_good_reading; /* they count from 1 */
    struct timer retry;
    int64_t notes_version;
    json_t *hosts;
    struct store_op news;
    struct loop_call follow_counts;

    bool watching, watch_again;
    int64_t rested_ns;
    struct timer next_watch;
    struct store_op watch;
};

char *fleet_host_name(void)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    return must(strdup(name));
}

static void report(struct fleet *fleet)
{
    const struct registry *registry = fleet->registry;
    char *name = fleet_host_name();
    const struct json_field fields[] = {
        {"name", json_text_or_null(name)},
        {"socket", json_text_or_null(registry->config->socket)},
        {"pid", json_integer(getpid())},
        {"version", json_string(EXECUTORD_VERSION)},
        {"started_at", json_integer(fleet->started_at_ms)},
        {"revision", json_count(registry->revision)},
    };
    json_t *json = json_of_fields(fields, COUNT_OF(fields));
    char *text = must(json_dumps(json, JSON_COMPACT));
    lease_report(fleet->lease, text);
    fleet->reported_revision = registry->revision;
    free(text);
    json_decref(json);
    free(name);
}

json_t *fleet_hosts_json(const struct fleet *fleet)
{
    if (!fleet)
        return json_null();
    json_t *hosts = json_array(), *host;
    size_t i;
    json_array_foreach(fleet->hosts, i, host) {
        if (!json_object_get(host, "name")) /* It is still starting. */
            continue;
        json_t *copy = json_copy(host);
        json_object_set_new(copy, "this",
                            json_boolean(json_count_at(host, "id") == lease_id(fleet->lease)));
        json_array_append_new(hosts, copy);
    }
    return hosts;
}

static void review_lease(struct fleet *fleet)
{
    struct registry *registry = fleet->registry;
    uint32_t id = lease_id(fleet->lease), held = lease_covers(fleet->lease, id) ? id : 0;
    timer_set(registry->loop, &fleet->lease_end, held ? lease_end_ns(fleet->lease) : NEVER);
    if (held == fleet->held)
        return;
    if (fleet->held)
        log_warning("the lease was not renewed in time; the durable tasks that ran here, and their "
                    "workers, are stopped, and those without a stored outcome may run again");
    fleet->held = held;
    for (struct executor *executor = registry->executors; executor; executor = executor->hh.next)
        claims_abandon_ended(executor);
}

static void lease_may_have_ended(struct timer *timer)
{
    review_lease(CONTAINER_OF(timer, struct fleet, lease_end));
}

/* Tasks that are not durable are this host's alone, and keep the time that they have left. */
static void follow_clock(struct registry *registry)
{
    int64_t step_ms = store_correct_clock(registry->store);
    if (step_ms == 0)
        return;
    registry->clock_offset_ms += step_ms;
    for (struct task *task = registry->tasks; task; task = task->hh.next) {
        if (task->durable)
            continue;
        task->record.due_ms += task->record.due_ms ? step_ms : 0;
        task->record.deadline_ms += task->record.deadline_ms ? step_ms : 0;
    }
    log_info("the database's clock has moved by %+jd ms against this host's; following it",
             (intmax_t)step_ms);
}

static void watch_soon(struct fleet *fleet)
{
    fleet->watch_again = fleet->watching;
    if (!fleet->watching && fleet->registry->waits)
        timer_advance(fleet->registry->loop, &fleet->next_watch, fleet->rested_ns);
}

static void watched(struct store_op *op)
{
    struct fleet *fleet = CONTAINER_OF(op, struct fleet, watch);
    struct registry *registry = fleet->registry;
    for (struct store_row *row = op->rows; row; row = row->next) {
        struct task_view view = task_view_of_row(row);
        if (!task_find(registry, row->record.id))
            waits_notify(&view);
    }
    for (size_t i = 0; i < op->watch.gone.count; i++)
        waits_notify_gone(registry, op->watch.gone.items[i]);
    store_rows_free(op->rows);
    free(op->watch.ids.items);
    free(op->watch.attempts.items);
    free(op->watch.gone.items);
    fleet->watching = false;
    fleet->rested_ns =
        loop_now(registry->loop) + (int64_t)op->watch.ids.count * REST_PER_WATCHED_NS;
    if (fleet->watch_again)
        watch_soon(fleet);
}

static void begin_watch(struct timer *timer)
{
    struct fleet *fleet = CONTAINER_OF(timer, struct fleet, next_watch);
    if (!fleet->registry->waits)
        return;
    fleet->watching = true;
    fleet->watch = (struct store_op){.kind = STORE_WATCH, .done = watched};
    waits_list_absent(fleet->registry, &fleet->watch.watch.ids, &fleet->watch.watch.attempts);
    store_submit(fleet->registry->store, &fleet->watch);
}

static void follow_cancels(struct registry *registry, const struct store_ids *ids)
{
    for (size_t i = 0; i < ids->count; i++) {
        struct task *task = task_find(registry, ids->items[i]);
        if (!task || task->place == PLACE_SETTLING || task->record.cancelling)
            continue;
        if (task_withdraw(task))
            task_cancel(task, CANCELLED_ON_REQUEST);
        else
            task_cancel_attempt(task);
    }
}

static void follow_notes(struct fleet *fleet, const struct store_op *op)
{
    struct registry *registry = fleet->registry;
    /* They would undo what is in force here already. They come again after those writes. */
    if (registry->notes_under_way > 0 || registry->phase != REGISTRY_OPEN)
        return;
    fleet->notes_version = op->news.notes_version;
    overrides_follow(registry, op->news.notes);
    tunings_follow(registry, op->news.notes, history_follow(registry, op->news.notes));
    if (registry->revision != fleet->reported_revision)
        report(fleet);
}

static void follow_counts_of(struct executor *executor, int64_t sweep_ns)
{
    const struct store_counts *counts = &executor->queue->counts;
    executor->claims.more |= counts->ready > executor->loaded_count;
    if (executor->claims.more || executor->drains)
        executor_touch(executor);
    if (executor_backlog(executor) + counts->kept + counts->unique_keys > 0)
        sweep_by(executor, sweep_ns);
    keys_review(executor);
}

/* Deferred, since the counts are those after the whole commit. Until its other operations are done,
 * a task that it has ended is still in memory, and would hide one that another host has added. */
static void follow_counts(struct loop_call *call)
{
    struct registry *registry = CONTAINER_OF(call, struct fleet, follow_counts)->registry;
    for (struct executor *executor = registry->executors; executor; executor = executor->hh.next)
        follow_counts_of(executor, loop_now(registry->loop) + SWEEP_FOR_OTHERS_NS);
}

static void follow(struct fleet *fleet, const struct store_op *op)
{
    struct registry *registry = fleet->registry;
    struct slice text = blob_slice(op->news.hosts);
    fleet->last_good_reading = fleet->readings;
    json_decref(fleet->hosts);
    fleet->hosts = json_loadb(text.data, text.size, 0, NULL);
    follow_cancels(registry, &op->news.cancelling);
    follow_notes(fleet, op);
    loop_defer(registry->loop, &fleet->follow_counts);
    watch_soon(fleet);
}

static void news_read(struct store_op *op)
{
    struct fleet *fleet = CONTAINER_OF(op, struct fleet, news);
    struct loop *loop = fleet->registry->loop;
    if (op->status == STORE_OK)
        follow(fleet, op);
    else
        timer_set(loop, &fleet->retry, loop_now(loop) + STORE_RETRY_NS);
    store_notes_free(op->news.notes);
    free(op->news.cancelling.items);
    blob_unref(op->news.hosts);
    fleet->reading = false;
    if (fleet->read_again)
        fleet_catch_up(fleet);
}

void fleet_catch_up(struct fleet *fleet)
{
    if (!fleet || fleet->registry->phase == REGISTRY_CLOSED)
        return;
    fleet->read_again = fleet->reading;
    if (fleet->reading)
        return;
    fleet->reading = true;
    fleet->readings++;
    fleet->news = (struct store_op){
        .kind = STORE_NEWS, .done = news_read, .news.notes_version = fleet->notes_version};
    store_submit(fleet->registry->store, &fleet->news);
}

uint64_t fleet_ask_for_news(struct fleet *fleet)
{
    uint64_t ticket = fleet ? fleet->readings + 1 : 0;
    fleet_catch_up(fleet);
    return ticket;
}

bool fleet_has_news(const struct fleet *fleet, uint64_t ticket)
{
    return !fleet || fleet->last_good_reading >= ticket;
}

static void read_after_failure(struct timer *timer)
{
    fleet_catch_up(CONTAINER_OF(timer, struct fleet, retry));
}

static void woken(struct watch *watch, UNUSED uint32_t events)
{
    struct fleet *fleet = CONTAINER_OF(watch, struct fleet, wake_up);
    eventfd_t ignored;
    eventfd_read(watch->fd, &ignored);
    follow_clock(fleet->registry);
    review_lease(fleet);
    fleet_catch_up(fleet);
}

static void add_executor(void *registry, const char *name)
{
    executor_named(registry, name);
}

void fleet_join(struct registry *registry)
{
    struct lease *lease = store_lease(registry->store);
    if (!lease)
        return;
    struct fleet *fleet = registry->fleet = NEW(struct fleet);
    *fleet = (struct fleet){
        .registry = registry,
        .lease = lease,
        .lease_end.fire = lease_may_have_ended,
        .started_at_ms = clock_wall_ms(),
        .wake_up = {woken, .fd = lease_news_fd(lease)},
        .retry.fire = read_after_failure,
        .follow_counts.run = follow_counts,
        .next_watch.fire = begin_watch,
    };
    if (loop_watch(registry->loop, &fleet->wake_up, EPOLLIN) < 0)
        out_of_memory();
    store_on_new_queue(registry->store, add_executor, registry);
}

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    loop_unwatch(fleet->registry->loop, &fleet->wake_up);
    json_decref(fleet->hosts);
    free(fleet);
}
