/* APPLY: makes another file's pool settings overrides, in one revision. Nothing else in that file
 * is used, and so no handler ever reaches the store. */
#include "daemon/tuning/revise.h"

static bool can_apply(struct registry *registry, struct request *request,
                      const struct config *config)
{
    if (registry->phase != REGISTRY_OPEN) {
        answer_error(request, "SHUTDOWN", "the daemon is stopping");
        return false;
    }
    for (size_t i = 0; i < config->executor_count; i++) {
        const char *name = config->executors[i].name;
        const struct executor *executor = executor_find(registry, slice_of(name));
        if (!executor || !executor->config) {
            answer_error(request, "NOTFOUND",
                         "%s is not in this host's config, and only pool settings are applied; "
                         "add it to each host's own file first",
                         name);
            return false;
        }
    }
    return true;
}

static struct tuning tuning_for(const struct executor *executor,
                                const struct settings_layer *wanted)
{
    struct tuning tuning = tuning_of(executor);
    /* Also what this host's file says already, since another's may not. */
    struct overlay stated = overlay_of_layer(wanted);
    tuning.overlay = overlay_between(&tuning.file, wanted);
    overlay_merge(&tuning.overlay, &stated);
    tuning.rolled_back_to = 0;
    return tuning;
}

void registry_apply(struct registry *registry, struct request *request, const struct config *config,
                    enum config_use use)
{
    if (!can_apply(registry, request, config))
        return;
    struct draft draft = draft_new();
    for (size_t i = 0; i < config->executor_count; i++) {
        const struct executor_config *wanted = &config->executors[i];
        struct executor *executor = executor_find(registry, slice_of(wanted->name));
        struct tuning tuning = tuning_for(executor, &wanted->layer);
        if (use == CONFIG_APPLY_DRY_RUN)
            revise_draft_only(executor, &tuning, &draft);
        else
            revise(executor, &tuning, &draft, use == CONFIG_APPLY_FORCED);
    }
    if (use == CONFIG_APPLY_DRY_RUN) {
        answer_json(request, json_incref(draft.changes));
        draft_free(&draft);
    } else {
        history_commit(registry, &draft, (struct origin){"apply", .caller = request->caller},
                       request, NULL);
    }
}
