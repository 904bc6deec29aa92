#include "daemon/tuning/revise.h"

#include "daemon/registry/instances.h"
#include "daemon/registry/parents.h"

static void record(struct executor *executor, const struct tuning *tuning, struct draft *draft)
{
    struct tuning old = tuning_of(executor);
    draft_add_tunings(draft, executor->name, &old, tuning, executor->registry->config->cpus);
    /* Hosts' files may differ, so a rollback among them restores the overlay itself. */
    if (executor->registry->fleet)
        json_object_set_new(json_object_get(draft->undo, executor->name), UNDO_OVERLAY,
                            overlay_save(&old.overlay));
    executor->canary_changes++;
    tuning_set(executor, tuning);
}

void revise(struct executor *executor, const struct tuning *tuning, struct draft *draft, bool force)
{
    record(executor, tuning, draft);
    draft->forced |= force;
    executor_apply(executor, force);
    parents_review(executor->registry);
}

void revise_canary(struct executor *executor, const struct tuning *tuning, struct draft *draft,
                   bool force)
{
    json_t *concerned = must(json_object());
    json_object_update(concerned, tuning_of(executor).canary.members);
    json_object_update(concerned, tuning->canary.members);
    record(executor, tuning, draft);
    if (force)
        instances_force(executor, concerned);
    instances_apply(executor, false);
    executor_touch(executor);
    json_decref(concerned);
}
