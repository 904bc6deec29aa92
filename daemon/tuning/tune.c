/* TUNE, RESET and PROMOTE. */
#include "common/units.h"
#include "daemon/tuning/canary.h"
#include "daemon/tuning/revise.h"

static struct executor *tunable(struct registry *registry, struct request *request,
                                struct slice name)
{
    struct executor *executor = executor_for_request(registry, request, name);
    if (executor && registry->phase != REGISTRY_OPEN)
        answer_error(request, "SHUTDOWN", "the daemon is stopping");
    else if (executor && !executor->config)
        answer_error(request, "NOTFOUND", "%s is not in this daemon's config", executor->name);
    else
        return executor;
    return NULL;
}

/* NULL if nothing is held. */
static char *describe_hold(const struct executor *executor, struct pending pending)
{
    if (pending.until_ns == NEVER)
        return NULL;
    struct buffer text = {0};
    int64_t wait_ns = pending.until_ns - loop_now(executor->registry->loop);
    buffer_printf(&text, "HELD core %u, max %u is pending for ", pending.target.core,
                  pending.target.max);
    units_format_duration(&text, (MAX(wait_ns, 1) - 1) / SECOND * SECOND + SECOND);
    char *word = format_string("%s: %s", buffer_string(&text), pending.reason);
    buffer_free(&text);
    return word;
}

static void conclude(struct executor *executor, struct request *request,
                     const struct tuning *tuning, const char *source, bool force)
{
    struct draft draft = draft_new();
    revise(executor, tuning, &draft, force);
    history_commit(executor->registry, &draft, (struct origin){source, .caller = request->caller},
                   request, describe_hold(executor, executor_pending(executor)));
}

static void conclude_canary(struct executor *executor, struct request *request,
                            const struct tuning *tuning, bool force)
{
    struct draft draft = draft_new();
    revise_canary(executor, tuning, &draft, force);
    history_commit(executor->registry, &draft, (struct origin){"canary", .caller = request->caller},
                   request, describe_hold(executor, canary_pending(executor)));
}

/* The same mistakes as an executor's own keys in the file. */
static bool suits(const struct executor *executor, const struct settings_layer *stated,
                  const struct settings_layer *whole, struct buffer *error)
{
    bool hosted = executor_is_hosted(executor);
    struct settings settings =
        settings_layer_resolve(whole, executor->registry->config->cpus, hosted);
    for (enum setting_id id = 0; id < SETTING_IDS && !error->size; id++) {
        const struct setting *setting = &settings_table[id];
        if (!stated->stated[id] || setting_is_word(setting, stated->values[id]))
            continue;
        if (settings.durable && (setting->flags & SETTING_MEMORY_ONLY))
            buffer_printf(error, "%s has no effect on a durable executor, whose tasks wait on disk",
                          setting->name);
        if (!hosted && (setting->flags & SETTING_HOSTED_ONLY))
            buffer_printf(error, "%s has no effect on an embedded executor", setting->name);
    }
    if (!error->size &&
        (stated->stated[SETTING_CORE_TIMEOUT] || stated->stated[SETTING_KEEP_ALIVE]) &&
        settings_layer_get(whole, SETTING_CORE_TIMEOUT).number && !settings.pool.keep_alive_ns)
        buffer_printf(error, "core_timeout with a zero keep_alive would end every thread at once; "
                             "raise keep_alive, or turn core_timeout off");
    return !error->size;
}

static bool plan(const struct executor *executor, const struct tune_terms *terms,
                 struct tuning *tuning, struct buffer *error)
{
    struct settings_layer stated = terms->layer;
    if (!settings_layer_settle_pair(&stated, executor->registry->config->cpus, error))
        return false;
    struct overlay overlay = overlay_of_layer(&stated);
    overlay_merge(terms->canary ? &tuning->canary.overlay : &tuning->overlay, &overlay);
    if (terms->canary && !tuning_has_canary(tuning))
        buffer_printf(error, "name the settings that the canary is to try");
    struct settings_layer whole = tuning_layer(tuning, terms->canary);
    return suits(executor, &stated, &whole, error);
}

/* A core that is stated again may differ from the autoscaler's, although no setting changes. */
static void return_core(struct executor *executor, const json_t *members)
{
    if (!members)
        sizer_return_core(&executor->sizing.sizer);
    for (struct instance *each = executor->instances; each; each = each->next)
        if (!members || json_object_get(members, each->name))
            sizer_return_core(&each->sizing.sizer);
}

void registry_tune(struct registry *registry, struct request *request, struct slice name,
                   const struct tune_terms *terms)
{
    struct executor *executor = tunable(registry, request, name);
    if (!executor)
        return;
    struct tuning tuning = tuning_of(executor);
    struct buffer error = {0};
    json_t *members = NULL;
    if (plan(executor, terms, &tuning, &error) && terms->canary) {
        tuning.canary.members = members = canary_choose(executor, terms->canary, &error);
        tuning.canary.revision = tuning.canary.revision ?: registry->revision + 1;
    }
    if (!terms->canary)
        tuning.rolled_back_to = 0;
    if (!error.size && terms->layer.stated[SETTING_CORE])
        return_core(executor, members);
    if (error.size)
        answer_error(request, "ERR", "%s", buffer_string(&error));
    else if (terms->canary)
        conclude_canary(executor, request, &tuning, terms->force);
    else
        conclude(executor, request, &tuning, "tune", terms->force);
    json_decref(members);
    buffer_free(&error);
}

void registry_reset(struct registry *registry, struct request *request, struct slice name,
                    bool force)
{
    struct executor *executor = tunable(registry, request, name);
    if (executor)
        conclude(executor, request, &(struct tuning){.file = executor->config->layer}, "reset",
                 force);
}

void registry_promote(struct registry *registry, struct request *request, struct slice name,
                      bool force)
{
    struct executor *executor = tunable(registry, request, name);
    if (!executor)
        return;
    struct tuning tuning = tuning_of(executor);
    if (!tuning_has_canary(&tuning)) {
        answer_error(request, "CONFLICT", "%s has no canary to promote", executor->name);
        return;
    }
    overlay_merge(&tuning.overlay, &tuning.canary.overlay);
    tuning.canary = (struct canary){0};
    tuning.rolled_back_to = 0;
    conclude(executor, request, &tuning, "promote", force);
}
