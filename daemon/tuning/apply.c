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

void registry_apply(struct registry *registry, struct request *request, const struct config *config,
                    bool force)
{
    if (!can_apply(registry, request, config))
        return;
    struct draft draft = draft_new();
    for (size_t i = 0; i < config->executor_count; i++) {
        const struct executor_config *wanted = &config->executors[i];
        struct executor *executor = executor_find(registry, slice_of(wanted->name));
        struct tuning tuning = tuning_of(executor);
        /* Also what this host's file says already, since another's may not. */
        struct overlay stated = overlay_of_layer(&wanted->layer);
        tuning.overlay = overlay_between(&tuning.file, &wanted->layer);
        overlay_merge(&tuning.overlay, &stated);
        tuning.rolled_back_to = 0;
        revise(executor, &tuning, &draft, force);
    }
    history_commit(registry, &draft, (struct origin){"apply", .caller = request->caller}, request,
                   NULL);
}
