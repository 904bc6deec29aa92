/* Puts an executor's settings in force: the file's, with its tuning on top, through the sizer. */
#include "daemon/registry/crew.h"
#include "daemon/registry/health.h"
#include "daemon/registry/instances.h"
#include "daemon/registry/parents.h"
#include "daemon/registry/scheduler.h"
#include "daemon/tuning/history.h"
#include "daemon/tuning/tuning.h"

#define OBSERVATION_INTERVAL SECOND

/* `source` is for the history, and NULL where a revision tells of the change. */
static bool take_sizes(struct executor *executor, const char *source)
{
    struct sizes before = executor->sizing.applied;
    bool moved = sizing_advance(&executor->sizing, executor->registry->loop);
    struct sizes after = executor->sizing.applied;
    executor->settings.pool.core = after.core;
    executor->settings.pool.max = after.max;
    if (moved && before.max)
        log_info("%s: resized from core %u, max %u to core %u, max %u", executor->name, before.core,
                 before.max, after.core, after.max);
    if (moved && source)
        history_note_resize(executor->registry, executor->name, source, before, after);
    return moved;
}

static void resize(struct executor *executor, const char *source)
{
    if (!take_sizes(executor, source) || !executor_is_hosted(executor) || !executor->crew)
        return;
    crew_configure(executor);
    executor_touch(executor);
    parents_review(executor->registry);
}

static void end_hold(struct timer *timer)
{
    resize(CONTAINER_OF(timer, struct executor, sizing.timer), "governor");
}

static void observe(struct timer *timer)
{
    struct executor *executor = CONTAINER_OF(timer, struct executor, observation);
    if (!executor_is_hosted(executor))
        return;
    struct figures figures;
    executor_figures(executor, &figures);
    figures.queued = executor_lacking_threads(executor);
    figures.failed += executor->counters.ended[TASK_DELAYED];
    if (figures.queued == 0)
        figures.oldest_wait_ns = 0;
    sizer_observe(&executor->sizing.sizer, &figures, loop_now(executor->registry->loop));
    resize(executor, "autoscale");
    if (executor->tasks || !sizer_is_at_rest(&executor->sizing.sizer))
        executor_keep_observing(executor);
}

void executor_keep_observing(struct executor *executor)
{
    struct loop *loop = executor->registry->loop;
    executor->observation.fire = observe;
    if (executor->settings.autoscale.on && executor_is_hosted(executor))
        timer_advance(loop, &executor->observation, loop_now(loop) + OBSERVATION_INTERVAL);
}

static struct settings wanted_settings(const struct executor *executor)
{
    if (!executor->tuning)
        return executor->config->settings;
    struct settings_layer layer = tuning_layer(executor->tuning, false);
    return settings_layer_resolve(&layer, executor->registry->config->cpus,
                                  executor_is_hosted(executor));
}

void executor_apply(struct executor *executor, bool force)
{
    struct registry *registry = executor->registry;
    struct settings wanted = wanted_settings(executor);
    bool reordered = wanted.pool.order != executor->settings.pool.order;
    if (reordered)
        feed_shelve_all(executor);
    executor->settings = wanted;
    if (reordered)
        feed_rewind(executor);
    executor->sizing.timer.fire = end_hold;
    if (executor->sizing.applied.max == 0)
        sizer_init(&executor->sizing.sizer, &wanted, loop_now(registry->loop));
    sizer_request(&executor->sizing.sizer, &wanted, force, loop_now(registry->loop));
    /* Before the pool grows, so that its new threads meet the new limits. */
    scheduler_set_uses(executor, executor->config->uses);
    take_sizes(executor, NULL);
    if (executor_is_hosted(executor))
        crew_configure(executor);
    scheduler_set_gate(executor);
    health_review(executor);
    instances_apply(executor, force);
    const struct store_counts *counts = &executor->queue->counts;
    if (executor_backlog(executor) > 0 || counts->kept > 0 || counts->unique_keys > 0)
        sweep_by(executor, loop_now(registry->loop));
    executor_touch(executor);
}

static void leave_config(struct executor *executor)
{
    tuning_leave_config(executor);
    executor->sizing.applied = (struct sizes){0};
    timer_set(executor->registry->loop, &executor->sizing.timer, NEVER);
    instances_apply(executor, false);
    sweep_by(executor, loop_now(executor->registry->loop));
    executor_touch(executor);
}

void executor_configure(struct executor *executor, const struct executor_config *config)
{
    executor->config = config;
    executor->overflow = config && config->overflow_to
                             ? executor_named(executor->registry, config->overflow_to)
                             : NULL;
    if (config) {
        tuning_follow_config(executor);
        executor_apply(executor, false);
    } else {
        leave_config(executor);
    }
    if (!executor_is_hosted(executor))
        feed_shelve_all(executor);
}

void executor_adopt(struct executor *executor, const struct executor_config *type, uid_t user)
{
    log_warning("%s is not in the config; user %u has opened it as the type %s", executor->name,
                user, type->name);
    executor->adopted = executor->was_adopted = true;
    executor->adopted_for = user;
    executor->sizing.applied = (struct sizes){0};
    executor_configure(executor, type);
    registry_sort_executors(executor->registry);
}

struct pending executor_pending(const struct executor *executor)
{
    struct pending pending = sizing_pending(&executor->sizing);
    for (struct instance *each = executor->instances; each && pending.until_ns == NEVER;
         each = each->next)
        pending = sizing_pending(&each->sizing);
    return pending;
}
