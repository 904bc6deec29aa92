/* METRICS: Prometheus's text format, in which all the lines of one metric stand together. */
#include <stdio.h>

#include "common/version.h"
#include "daemon/observe/observer.h"
#include "daemon/registry/resources.h"

/* The numbers of one executor or instance. */
struct row {
    char *labels;
    double core, max, threads, active, queued, waiting, oldest_wait;
    double submitted, succeeded, failed, discarded, expired, cancelled;
    double capacity, shutdown, disk;
    double queue, backlog, backlog_limit, backlog_bytes, delayed, behind_key, failed_kept;
    double held_keys, longest_run, waiting_on_own, instances, paused, broken, pending;
    double retried, overflowed, caller_runs, deadlocks;
    struct durations durations;
};

struct metric {
    const char *name; /* a counter's ends in _total */
    size_t offset;
    const char *help;  /* NULL where it goes on from the entry before */
    const char *label; /* one more, or NULL */
};

#define OF(member) .offset = offsetof(struct row, member)

static const struct metric pool_metrics[] = {
    {"core_threads", OF(core), "The core size in force"},
    {"max_threads", OF(max), "The max size in force"},
    {"threads", OF(threads), "Threads in the pool"},
    {"active_threads", OF(active), "Threads that have a task"},
    {"queued_tasks", OF(queued), "Tasks that wait in memory"},
    {"oldest_wait_seconds", OF(oldest_wait), "How long the oldest waiting task has waited"},
    {"submitted_total", OF(submitted), "Tasks accepted"},
    {"finished_total", OF(succeeded), "Tasks that ended", "state=\"succeeded\""},
    {"finished_total", OF(failed), .label = "state=\"failed\""},
    {"finished_total", OF(discarded), .label = "state=\"discarded\""},
    {"finished_total", OF(expired), .label = "state=\"expired\""},
    {"finished_total", OF(cancelled), .label = "state=\"cancelled\""},
    {"rejected_total", OF(capacity), "Submits that were refused", "cause=\"capacity\""},
    {"rejected_total", OF(shutdown), .label = "cause=\"shutdown\""},
    {0},
};

/* Goes on from the table above. */
static const struct metric executor_metrics[] = {
    {"rejected_total", OF(disk), .label = "cause=\"disk\""},
    {"waiting_tasks", OF(waiting), "Tasks that could start now, in memory or on disk"},
    {"queue_limit_tasks", OF(queue), "The queue size in force"},
    {"backlog_tasks", OF(backlog), "Unfinished durable tasks"},
    {"backlog_limit_tasks", OF(backlog_limit), "Most unfinished durable tasks"},
    {"backlog_bytes", OF(backlog_bytes), "Payloads of unfinished and failed durable tasks"},
    {"delayed_tasks", OF(delayed), "Tasks that wait for a delay or a backoff"},
    {"behind_key_tasks", OF(behind_key), "Tasks that wait for their key"},
    {"failed_tasks", OF(failed_kept), "Failed durable tasks that await an operator"},
    {"held_keys", OF(held_keys), "Keys that a failed task holds up"},
    {"longest_run_seconds", OF(longest_run), "How long the oldest running task has run"},
    {"waiting_threads", OF(waiting_on_own), "Threads whose task waits for another task"},
    {"instances", OF(instances), "Services that have the executor open"},
    {"paused", OF(paused), "1 while an operator has paused it"},
    {"handler_down", OF(broken), "1 while the handler cannot start or the breaker is open"},
    {"resize_pending", OF(pending), "1 while a resize is held"},
    {"retried_total", OF(retried), "Attempts that failed and will be repeated"},
    {"overflowed_total", OF(overflowed), "Tasks passed on to overflow_to"},
    {"caller_runs_total", OF(caller_runs), "Tasks that their caller paid for"},
    {"deadlocks_total", OF(deadlocks), "Waits refused because they could never end"},
    {0},
};

struct table {
    const char *prefix;
    struct row *rows;
    size_t count;
};

static double seconds(uint64_t ns)
{
    return (double)ns / SECOND;
}

static struct row row_of(struct levels levels, const struct figures *figures)
{
    return (struct row){
        .core = levels.core,
        .max = levels.max,
        .threads = levels.threads,
        .active = levels.active,
        .queued = levels.queued,
        .waiting = levels.waiting,
        .backlog = levels.backlog,
        .oldest_wait = seconds(figures->oldest_wait_ns),
        .waiting_on_own = (double)figures->waiting_on_own,
        .submitted = (double)figures->submitted,
        .succeeded = (double)figures->succeeded,
        .failed = (double)figures->failed,
        .discarded = (double)figures->discarded,
        .expired = (double)figures->expired,
        .cancelled = (double)figures->cancelled,
        .capacity = (double)figures->rejected_capacity,
        .shutdown = (double)figures->rejected_shutdown,
        .caller_runs = (double)figures->caller_runs,
        .deadlocks = (double)figures->deadlocks,
        .durations = {figures->queue_wait, figures->run_time},
    };
}

static struct row executor_row(const struct executor *executor)
{
    const struct store_counts *stored = &executor->queue->counts;
    struct figures figures;
    executor_figures(executor, &figures);
    struct row row = row_of(executor_levels(executor, &figures), &figures);
    row.labels = format_string("executor=\"%s\"", executor->name);
    row.disk = (double)executor->counters.rejected_disk;
    row.queue = (double)executor->settings.pool.queue * MAX(executor->instance_count, 1);
    row.backlog_limit = (double)executor->settings.backlog;
    row.backlog_bytes = (double)stored->backlog_bytes;
    row.delayed = (double)(stored->delayed + executor->delayed_count);
    row.behind_key = (double)(stored->behind_key + executor->behind_key_count);
    row.failed_kept = (double)stored->failed;
    row.held_keys = (double)stored->held_keys;
    row.longest_run = executor->observed ? seconds(executor->observed->longest.run_ns) : 0;
    row.instances = executor->instance_count;
    row.paused = executor->pause.active;
    row.broken = executor->outage.open || executor->breaker.open;
    row.pending = executor_pending(executor).until_ns != NEVER;
    row.retried = (double)executor->counters.ended[TASK_DELAYED];
    row.overflowed = (double)executor->counters.overflowed;
    return row;
}

/* Names may repeat, and a series may not. No name has a space. */
static char *instance_labels(const struct instance *instance, json_t *seen)
{
    uint64_t number = json_count_at(seen, instance->name) + 1;
    json_object_set_new(seen, instance->name, json_count(number));
    struct buffer text = {0};
    buffer_printf(&text, "executor=\"%s\",member=\"", instance->executor->name);
    for (const char *each = instance->name; *each; each++)
        buffer_printf(&text, *each == '"' || *each == '\\' ? "\\%c" : "%c", *each);
    if (number > 1)
        buffer_printf(&text, " %ju", (uintmax_t)number);
    char *labels = format_string("%s\"", buffer_string(&text));
    buffer_free(&text);
    return labels;
}

static void add_instances(struct table *table, const struct executor *executor)
{
    json_t *seen = json_object();
    for (const struct instance *each = executor->instances; each; each = each->next) {
        struct row *row = &table->rows[table->count++];
        *row = row_of(instance_levels(each), &each->figures);
        row->labels = instance_labels(each, seen);
    }
    json_decref(seen);
}

static void put_heading(struct buffer *out, const char *prefix, const char *name, const char *type,
                        const char *help)
{
    buffer_printf(out, "# HELP %s%s %s.\n# TYPE %s%s %s\n", prefix, name, help, prefix, name, type);
}

/* There may be 100,000 of these, and printf is slow with fractions. */
static void put_value(struct buffer *out, double value)
{
    if (value < (double)INT64_MAX && value == (double)(int64_t)value)
        buffer_printf(out, "} %jd\n", (intmax_t)value);
    else
        buffer_printf(out, "} %.6f\n", value);
}

/* The line up to its value. `label` may be NULL. */
static void put_series(struct buffer *out, const struct table *table, const char *name,
                       const char *suffix, const struct row *row, const char *label)
{
    const char *parts[] = {table->prefix, name, suffix, "{", row->labels, label ? "," : "", label};
    for (size_t i = 0; i < COUNT_OF(parts) && parts[i]; i++)
        buffer_append_string(out, parts[i]);
}

static void put_metrics(struct buffer *out, const struct table *table, const struct metric *metric)
{
    for (; metric->name && table->count; metric++) {
        if (metric->help)
            put_heading(out, table->prefix, metric->name,
                        strstr(metric->name, "_total") ? "counter" : "gauge", metric->help);
        for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
            put_series(out, table, metric->name, "", row, metric->label);
            put_value(out, *(const double *)((const char *)row + metric->offset));
        }
    }
}

/* Each is one of histogram_bounds_ns. All of those would make too many series. */
static const int64_t exported_bounds_ns[] = {
    10 * MICROSECOND,
    25 * MICROSECOND,
    50 * MICROSECOND,
    100 * MICROSECOND,
    250 * MICROSECOND,
    500 * MICROSECOND,
    MILLISECOND,
    2500 * MICROSECOND,
    5 * MILLISECOND,
    10 * MILLISECOND,
    25 * MILLISECOND,
    50 * MILLISECOND,
    100 * MILLISECOND,
    250 * MILLISECOND,
    500 * MILLISECOND,
    SECOND,
    2500 * MILLISECOND,
    5 * SECOND,
    10 * SECOND,
    30 * SECOND,
    MINUTE,
    5 * MINUTE,
    15 * MINUTE,
    HOUR,
    NEVER,
};

#define EXPORTED_BOUNDS COUNT_OF(exported_bounds_ns)

static void put_durations(struct buffer *out, const struct table *table,
                          const struct metric *metric, bool with_buckets)
{
    char bounds[EXPORTED_BOUNDS][24] = {[EXPORTED_BOUNDS - 1] = "le=\"+Inf\""};
    for (size_t i = 0; i + 1 < EXPORTED_BOUNDS; i++)
        snprintf(bounds[i], sizeof bounds[i], "le=\"%g\"", seconds(exported_bounds_ns[i]));
    if (table->count)
        put_heading(out, table->prefix, metric->name, with_buckets ? "histogram" : "summary",
                    metric->help);
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        const struct histogram *histogram = (const void *)((const char *)row + metric->offset);
        uint64_t below = 0;
        for (size_t i = 0, next = 0; with_buckets && i < EXPORTED_BOUNDS; i++) {
            while (next < HISTOGRAM_BUCKETS && histogram_bounds_ns[next] <= exported_bounds_ns[i])
                below += histogram->buckets[next++];
            put_series(out, table, metric->name, "_bucket", row, bounds[i]);
            put_value(out, (double)below);
        }
        put_series(out, table, metric->name, "_sum", row, NULL);
        put_value(out, seconds(histogram->sum_ns));
        put_series(out, table, metric->name, "_count", row, NULL);
        put_value(out, (double)histogram->count);
    }
}

/* Frees the table. Instances are many, so they go without the details and the buckets. */
static void put_table(struct buffer *out, struct table *table, bool in_full)
{
    static const struct metric durations[] = {
        {"wait_seconds", OF(durations.wait), "How long attempts waited for a thread"},
        {"run_seconds", OF(durations.run), "How long attempts ran"},
    };
    put_metrics(out, table, pool_metrics);
    if (in_full)
        put_metrics(out, table, executor_metrics);
    for (size_t i = 0; i < COUNT_OF(durations); i++)
        put_durations(out, table, &durations[i], in_full);
    for (size_t i = 0; i < table->count; i++)
        free(table->rows[i].labels);
    free(table->rows);
}

static void put_resources(struct buffer *out, const struct registry *registry, bool limits)
{
    const char *name = limits ? "resource_limit" : "resource_in_use";
    put_heading(out, "executord_", name, "gauge", limits ? "The limit in force" : "Slots taken");
    for (const struct resource *each = registry->resources; each; each = each->hh.next)
        if (each->in_config)
            buffer_printf(out, "executord_%s{resource=\"%s\"} %u\n", name, each->name,
                          limits ? resource_limit(each) : each->in_use);
}

static void put_gauge(struct buffer *out, const char *name, const char *labels, uint64_t value,
                      const char *help)
{
    put_heading(out, "executord_", name, "gauge", help);
    buffer_printf(out, "executord_%s%s %ju\n", name, labels, (uintmax_t)value);
}

static void put_daemon(struct buffer *out, const struct registry *registry)
{
    put_gauge(out, "build_info", "{version=\"" EXECUTORD_VERSION "\"}", 1, "Always 1");
    put_gauge(out, "config_revision", "", registry->revision, "The revision of the settings");
    put_gauge(out, "config_refused", "", registry->config_error != NULL,
              "1 while the file on disk is not in force");
    put_gauge(out, "store_failing", "", store_trouble(registry->store) != NULL,
              "1 while the database cannot be written");
    put_resources(out, registry, true);
    put_resources(out, registry, false);
}

void observe_metrics(struct registry *registry, struct request *request)
{
    struct table executors = {"executord_",
                              .rows = NEW_ARRAY(struct row, HASH_COUNT(registry->executors))};
    struct table instances = {"executord_member_",
                              .rows = NEW_ARRAY(struct row, HASH_COUNT(registry->instances))};
    observer_find_longest(registry->observer);
    for (const struct executor *each = registry->executors; each; each = each->hh.next) {
        if (!executor_is_shown_to(each, request->caller))
            continue;
        executors.rows[executors.count++] = executor_row(each);
        add_instances(&instances, each);
    }
    struct buffer out = {0};
    put_daemon(&out, registry);
    put_table(&out, &executors, true);
    put_table(&out, &instances, false);
    if (out.failed)
        out_of_memory();
    answer_bytes(request, (struct slice){out.data, out.size});
    buffer_free(&out);
}
