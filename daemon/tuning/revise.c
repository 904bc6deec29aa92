#include "daemon/tuning/revise.h"

#include "daemon/registry/instances.h"
#include "daemon/registry/parents.h"

static json_t *overlay_text(const struct overlay *overlay)
{
    struct buffer text = {0};
    json_t *settings = overlay_to_json(overlay), *value;
    const char *key;
    json_object_foreach(settings, key, value) {
        buffer_printf(&text, "%s%s=%s", text.size ? " " : "", key,
                      json_string_value(value) ?: "(default)");
    }
    json_t *json = json_text_or_null(text.size ? buffer_string(&text) : NULL);
    json_decref(settings);
    buffer_free(&text);
    return json;
}

/* Hosts' files may differ. So a new overlay is a change even if it makes none here, and a rollback
 * restores the overlay itself. */
static void record_overlay(const char *name, const struct tuning *old, const struct tuning *new,
                           struct draft *draft)
{
    json_t *before = overlay_text(&old->overlay), *after = overlay_text(&new->overlay);
    bool recorded = json_object_get(draft->undo, name), differs = !json_equal(before, after);
    if (differs && !recorded)
        draft_add(draft, name, "overrides", json_incref(before), json_incref(after));
    if (differs || recorded)
        json_object_set_new(draft_undo_of(draft, name, old), UNDO_OVERLAY,
                            overlay_save(&old->overlay));
    json_decref(before);
    json_decref(after);
}

void revise_draft_only(const struct executor *executor, const struct tuning *tuning,
                       struct draft *draft)
{
    struct tuning old = tuning_of(executor);
    draft_add_tunings(draft, executor->name, &old, tuning, executor->registry->config->cpus);
    if (executor->registry->fleet)
        record_overlay(executor->name, &old, tuning, draft);
}

static void record(struct executor *executor, const struct tuning *tuning, struct draft *draft)
{
    revise_draft_only(executor, tuning, draft);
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
