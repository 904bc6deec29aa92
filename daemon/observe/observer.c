#include "daemon/observe/observer.h"

#include "daemon/registry/figures_json.h"

#define INSTANCE_SECONDS 120

static const struct trace no_trace;

const struct trace *executor_trace(const struct executor *executor)
{
    return executor->observed ? &executor->observed->trace : &no_trace;
}

const struct trace *instance_trace(const struct instance *instance)
{
    return instance->trace ?: &no_trace;
}

int64_t observed_oldest_stored_ns(const struct executor *executor)
{
    if (!executor->observed || executor_ready_on_disk(executor) == 0)
        return NEVER;
    return executor->observed->disk_age.ready_ns ?: NEVER;
}

uint32_t observer_second(const struct observer *observer)
{
    if (observer->tick.armed)
        return observer->tick.due_ns / SECOND - 1;
    return loop_now(observer->registry->loop) / SECOND;
}

static void note_if_longest(UNUSED void *context, const struct busy *busy)
{
    struct observed *observed = busy->executor->observed;
    if (observed && observed->prev && busy->run_ns > observed->longest.run_ns)
        observed->longest = *busy;
}

void observer_find_longest(struct observer *observer)
{
    for (struct observed *each = observer->awake; each; each = each->next)
        each->longest = (struct busy){0};
    busy_each(observer->registry, NULL, note_if_longest, NULL);
}

static uint32_t level(uint64_t count)
{
    return MIN(count, UINT32_MAX);
}

static struct levels levels_of(struct sizes sizes, const struct figures *figures)
{
    return (struct levels){sizes.core,
                           sizes.max,
                           level(figures->threads),
                           level(figures->active),
                           level(figures->queued),
                           .waiting = level(figures->queued)};
}

struct levels instance_levels(const struct instance *instance)
{
    return levels_of(sizer_current(&instance->sizing.sizer), &instance->figures);
}

struct levels executor_levels(const struct executor *executor, const struct figures *figures)
{
    struct sizes sizes = {0};
    for (const struct instance *each = executor->instances; each; each = each->next) {
        sizes.core += sizer_current(&each->sizing.sizer).core;
        sizes.max += sizer_current(&each->sizing.sizer).max;
    }
    if (!executor->instances)
        sizes = (struct sizes){executor->settings.pool.core, executor->settings.pool.max};
    struct levels levels = levels_of(sizes, figures);
    levels.backlog = level(executor_backlog(executor));
    levels.waiting =
        level(figures->queued - executor->behind_key_count + executor_ready_on_disk(executor));
    return levels;
}

static struct totals totals_of(const struct figures *figures, uint64_t rejected_disk)
{
    uint64_t rejected = figures->rejected_capacity + rejected_disk;
    return (struct totals){
        .events = {[EVENT_ARRIVAL] = figures->submitted + rejected,
                   [EVENT_COMPLETION] = figures->succeeded + figures->failed,
                   [EVENT_REJECTION] = rejected + figures->discarded,
                   [EVENT_FAILURE] = figures->failed,
                   [EVENT_EXPIRY] = figures->expired,
                   [EVENT_CALLER_RUN] = figures->caller_runs,
                   [EVENT_DEADLOCK] = figures->deadlocks},
        .durations = {figures->queue_wait, figures->run_time},
    };
}

static void sample_instances(const struct executor *executor, uint32_t second)
{
    for (struct instance *each = executor->instances; each; each = each->next) {
        struct totals totals = totals_of(&each->figures, 0);
        if (each->trace)
            trace_record(each->trace, second, instance_levels(each), &totals);
    }
}

/* Threads that idle out tell nobody, so those that may are watched. */
static bool is_at_rest(const struct executor *executor, struct levels levels)
{
    uint32_t lasting = executor->settings.pool.core_timeout ? 0 : levels.core;
    return levels.active == 0 && levels.waiting == 0 && levels.threads <= lasting;
}

/* Returns whether the next second needs a sample too. */
static bool sample(struct observed *observed, uint32_t second)
{
    struct executor *executor = observed->executor;
    struct figures figures;
    executor_figures(executor, &figures);
    struct levels levels = executor_levels(executor, &figures);
    struct totals totals = totals_of(&figures, executor->counters.rejected_disk);
    trace_record(&observed->trace, second, levels, &totals);
    sample_instances(executor, second);
    disk_age_refresh(&observed->disk_age, executor, levels.active);
    bool open = executor->registry->phase == REGISTRY_OPEN;
    return (open && alerts_review_executor(observed, &figures, second)) ||
           !is_at_rest(executor, levels);
}

static void trim_later(struct observed *observed)
{
    struct loop *loop = observed->executor->registry->loop;
    timer_advance(loop, &observed->trim, loop_now(loop) + SERIES_SECONDS * SECOND);
}

static void trim(struct timer *timer)
{
    struct observed *observed = CONTAINER_OF(timer, struct observed, trim);
    uint32_t second = observer_second(observed->executor->registry->observer);
    bool more = trace_trim(&observed->trace, second);
    for (struct instance *each = observed->executor->instances; each; each = each->next)
        more |= each->trace && trace_trim(each->trace, second);
    if (more)
        trim_later(observed);
}

static void keep_ticking(struct observer *observer)
{
    struct loop *loop = observer->registry->loop;
    timer_advance(loop, &observer->tick, (loop_now(loop) / SECOND + 1) * SECOND);
}

static void tick(struct timer *timer)
{
    struct observer *observer = CONTAINER_OF(timer, struct observer, tick);
    uint32_t second = loop_now(observer->registry->loop) / SECOND;
    observer_find_longest(observer);
    struct observed *observed, *next;
    DL_FOREACH_SAFE(observer->awake, observed, next) {
        if (sample(observed, second))
            continue;
        DL_DELETE(observer->awake, observed);
        observed->prev = NULL;
        observed->longest = (struct busy){0};
        trim_later(observed);
    }
    bool open = observer->registry->phase == REGISTRY_OPEN;
    if ((open && alerts_review_daemon(observer->registry, &observer->alerts, second)) ||
        observer->awake)
        keep_ticking(observer);
}

void observe_executor(struct executor *executor)
{
    struct observed *observed = executor->observed;
    if (observed && observed->prev)
        return;
    if (!observed) {
        observed = executor->observed = NEW(struct observed);
        observed->executor = executor;
        observed->trace.depth = SERIES_SECONDS;
        observed->trim.fire = trim;
    }
    DL_APPEND(executor->registry->observer->awake, observed);
    keep_ticking(executor->registry->observer);
}

void observe_report(struct instance *instance)
{
    observe_executor(instance->executor);
    if (instance->trace)
        return;
    /* The first report counts from when the service opened its pool, perhaps days ago. */
    struct totals earlier = totals_of(&instance->figures, 0);
    instance->trace = NEW(struct trace);
    instance->trace->depth = INSTANCE_SECONDS;
    trace_skip(instance->trace, &earlier);
    trace_skip(&instance->executor->observed->trace, &earlier);
}

void observe_departure(struct instance *instance)
{
    observe_executor(instance->executor);
    if (instance->trace)
        trace_clear(instance->trace);
    free(instance->trace);
}

void observe_config(struct observer *observer)
{
    keep_ticking(observer);
}

static void put_recent(json_t *object, const struct trace *trace, const struct registry *registry)
{
    uint32_t second = observer_second(registry->observer);
    struct durations recent = trace_last_minute(trace, second);
    const struct json_field fields[] = {
        {"arrival_rate", json_real(trace_rate(trace, second, EVENT_ARRIVAL))},
        {"completion_rate", json_real(trace_rate(trace, second, EVENT_COMPLETION))},
        {"recent_wait", histogram_json(&recent.wait)},
        {"recent_run_time", histogram_json(&recent.run)},
    };
    json_object_update_new(object, json_of_fields(fields, COUNT_OF(fields)));
}

void executor_put_recent(json_t *object, const struct executor *executor)
{
    put_recent(object, executor_trace(executor), executor->registry);
}

void instance_put_recent(json_t *object, const struct instance *instance)
{
    put_recent(object, instance_trace(instance), instance->executor->registry);
}

struct observer *observer_new(struct registry *registry)
{
    struct observer *observer = NEW(struct observer);
    observer->registry = registry;
    observer->tick.fire = tick;
    observer->alerts.revision = registry->revision;
    return observer;
}

void observer_free(struct observer *observer)
{
    for (struct executor *each = observer->registry->executors; each; each = each->hh.next) {
        if (each->observed)
            trace_clear(&each->observed->trace);
        free(each->observed);
    }
    free(observer);
}
