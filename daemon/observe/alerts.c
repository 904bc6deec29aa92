#include "daemon/observe/observer.h"
#include "daemon/observe/phrases.h"
#include "daemon/tuning/history.h"

/* An executor as it has just been sampled. */
struct scene {
    const struct alerts_config *config;
    const struct observed *observed;
    const struct figures *figures;
    struct sample sample;
};

struct condition {
    const char *name;
    /* How many events there were, or else whether it holds. */
    uint64_t (*measure)(const struct scene *scene);
    char *(*describe)(const struct scene *scene, uintmax_t count);
    bool must_last;
    bool is_of_events; /* so its description also sums it up */
};

struct use {
    uint64_t used, limit;
};

static bool reaches(struct use use, uint32_t percent)
{
    return percent && use.used && 100 * use.used >= percent * use.limit;
}

static struct use fuller(struct use a, struct use b)
{
    return b.limit && (!a.limit || b.used * a.limit > a.used * b.limit) ? b : a;
}

/* Of an embedded executor, the fullest instance counts: the others cannot take its tasks. */
static struct use queue_use(const struct scene *scene)
{
    const struct executor *executor = scene->observed->executor;
    const struct levels *levels = &scene->sample.levels;
    struct use use = {0};
    for (const struct instance *each = executor->instances; each; each = each->next) {
        uint64_t limit = settings_layer_resolve(&each->layer, each->cpus, false).pool.queue;
        use = fuller(use, (struct use){instance_levels(each).queued, limit});
    }
    if (!executor_is_hosted(executor))
        return use;
    use = fuller(use,
                 (struct use){MAX(levels->waiting, levels->queued), executor->settings.pool.queue});
    return fuller(use, (struct use){levels->backlog, executor->settings.backlog});
}

static struct use thread_use(const struct scene *scene)
{
    const struct instance *each = scene->observed->executor->instances;
    struct use use = {each ? 0 : scene->sample.levels.active, scene->sample.levels.max};
    for (; each; each = each->next)
        use = fuller(use, (struct use){instance_levels(each).active, instance_levels(each).max});
    return use;
}

static uint64_t queue_is_full(const struct scene *scene)
{
    return scene->config->queue_percent && reaches(queue_use(scene), scene->config->queue_percent);
}

static char *describe_queue(const struct scene *scene, UNUSED uintmax_t count)
{
    struct use use = queue_use(scene);
    return format_string("tasks in the queue: %ju, for a size of %ju", (uintmax_t)use.used,
                         (uintmax_t)use.limit);
}

static uint64_t threads_are_busy(const struct scene *scene)
{
    return reaches(thread_use(scene), scene->config->thread_percent);
}

static char *describe_threads(const struct scene *scene, UNUSED uintmax_t count)
{
    struct use use = thread_use(scene);
    return format_string("busy threads: %ju, for a max of %ju", (uintmax_t)use.used,
                         (uintmax_t)use.limit);
}

static uint64_t wait_is_long(const struct scene *scene)
{
    return scene->config->wait_ns != NEVER &&
           scene->figures->oldest_wait_ns >= (uint64_t)scene->config->wait_ns;
}

static char *describe_wait(const struct scene *scene, UNUSED uintmax_t count)
{
    return format_string("the oldest of %u waiting tasks has waited %s",
                         scene->sample.levels.waiting,
                         DURATION((double)scene->figures->oldest_wait_ns / SECOND));
}

static uint64_t run_is_long(const struct scene *scene)
{
    return scene->config->long_run_ns != NEVER &&
           scene->observed->longest.run_ns >= scene->config->long_run_ns;
}

static char *describe_run(const struct scene *scene, UNUSED uintmax_t count)
{
    const struct busy *busy = &scene->observed->longest;
    double seconds = (double)busy->run_ns / SECOND;
    if (busy->task)
        return format_string("task %ju has been running for %s", (uintmax_t)busy->task,
                             DURATION(seconds));
    return format_string("thread %d of process %d has been running one task for %s", busy->thread,
                         busy->process, DURATION(seconds));
}

static uint64_t count_rejections(const struct scene *scene)
{
    return scene->config->rejections ? scene->sample.events[EVENT_REJECTION] : 0;
}

static char *describe_rejections(UNUSED const struct scene *scene, uintmax_t count)
{
    return format_string("tasks rejected or discarded: %ju", count);
}

static uint64_t count_failures(const struct scene *scene)
{
    return scene->config->failed_tasks ? scene->sample.events[EVENT_FAILURE] : 0;
}

static char *describe_failures(const struct scene *scene, uintmax_t count)
{
    uintmax_t kept = scene->observed->executor->queue->counts.failed;
    return kept ? format_string("tasks failed: %ju; kept to retry or purge: %ju", count, kept)
                : format_string("tasks failed: %ju", count);
}

static const struct condition conditions[EXECUTOR_ALERTS] = {
    {"queue_use", queue_is_full, describe_queue, .must_last = true},
    {"thread_use", threads_are_busy, describe_threads, .must_last = true},
    {"wait", wait_is_long, describe_wait, .must_last = true},
    {"long_run", run_is_long, .describe = describe_run},
    {"rejections", count_rejections, describe_rejections, .is_of_events = true},
    {"failed_tasks", count_failures, describe_failures, .is_of_events = true},
};

static enum news step(struct alarm *alarm, const struct alerts_config *config, bool must_last,
                      uint64_t measured, uint32_t second)
{
    alarm->count = (damper_is_at_rest(&alarm->damper) ? 0 : alarm->count) + measured;
    struct damping damping = {must_last ? config->sustain_ns : 0, config->resolve_after_ns,
                              config->repeat_ns};
    return damper_step(&alarm->damper, damping, measured > 0, second * SECOND);
}

/* `detail` may be NULL when it is resolved. */
static void tell(struct registry *registry, struct notice notice, const struct damper *damper,
                 const char *detail)
{
    char *summary = format_string(
        "over after %s%s%s", DURATION((double)(damper->changed_ns - damper->began_ns) / SECOND),
        detail ? "; " : "", detail ?: "");
    notice.state = damper->firing ? "firing" : "resolved";
    notice.message = damper->firing ? detail : summary;
    notice.since_ns = damper->began_ns;
    notice_send(registry, &registry->observer->alerts.courier, &notice);
    free(summary);
}

bool alerts_review_executor(struct observed *observed, const struct figures *figures,
                            uint32_t second)
{
    struct registry *registry = observed->executor->registry;
    struct scene scene = {&registry->config->alerts, observed, figures,
                          trace_at(&observed->trace, second)};
    bool restless = false;
    for (size_t i = 0; i < EXECUTOR_ALERTS; i++) {
        const struct condition *condition = &conditions[i];
        struct alarm *alarm = &observed->alarms[i];
        enum news news =
            step(alarm, scene.config, condition->must_last, condition->measure(&scene), second);
        restless |= !damper_is_at_rest(&alarm->damper);
        if (news == NEWS_NONE)
            continue;
        char *detail = news == NEWS_FIRING || condition->is_of_events
                           ? condition->describe(&scene, alarm->count)
                           : NULL;
        tell(registry, (struct notice){condition->name, .executor = observed->executor},
             &alarm->damper, detail);
        free(detail);
    }
    return restless;
}

static bool describe_revision(void *context, json_t *entry)
{
    json_t *changes = json_object_get(entry, "changes"), *first = json_array_get(changes, 0);
    const char *executor = json_string_at(first, "executor");
    buffer_printf(context, "revision %ju (%s): %s%s%s: %.200s -> %.200s",
                  (uintmax_t)json_count_at(entry, "revision"), json_string_at(entry, "source"),
                  executor ?: "", executor ? " " : "", json_string_at(first, "key") ?: "",
                  json_string_at(first, "before") ?: "none",
                  json_string_at(first, "after") ?: "none");
    if (json_array_size(changes) > 1)
        buffer_printf(context, ", and %zu more", json_array_size(changes) - 1);
    return false;
}

/* A change has no end to resolve. Those that follow it closely are told together. */
static void review_changes(struct registry *registry, struct daemon_alerts *alerts, int64_t now_ns)
{
    const struct alerts_config *config = &registry->config->alerts;
    if (!config->config_changed)
        alerts->revision = registry->revision;
    if (alerts->revision == registry->revision || now_ns < alerts->next_told_ns)
        return;
    struct buffer text = {0};
    history_walk(registry, describe_revision, &text);
    if (registry->revision - alerts->revision > 1)
        buffer_printf(&text, "; also every revision since %ju", (uintmax_t)alerts->revision);
    alerts->revision = registry->revision;
    alerts->next_told_ns = now_ns + config->sustain_ns;
    notice_send(registry, &alerts->courier,
                &(struct notice){"config_changed", "event", NULL, buffer_string(&text), now_ns});
    buffer_free(&text);
}

bool alerts_review_daemon(struct registry *registry, struct daemon_alerts *alerts, uint32_t second)
{
    const struct alerts_config *config = &registry->config->alerts;
    bool refused = config->config_refused && registry->config_error;
    if (step(&alerts->refused, config, false, refused, second) != NEWS_NONE) {
        char *detail = refused ? format_string("%.2000s", registry->config_error) : NULL;
        tell(registry, (struct notice){.alert = "config_refused"}, &alerts->refused.damper, detail);
        free(detail);
    }
    review_changes(registry, alerts, second * SECOND);
    return !damper_is_at_rest(&alerts->refused.damper) || alerts->revision != registry->revision;
}
