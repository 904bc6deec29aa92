#include "daemon/tuning/revise.h"

#include "daemon/registry/parents.h"

static json_t *members_text(const struct tuning *tuning)
{
    if (!tuning_has_canary(tuning))
        return NULL;
    struct buffer text = {0};
    const char *name;
    json_t *unused;
    json_object_foreach(tuning->canary.members, name, unused) {
        buffer_printf(&text, "%s%s", text.size ? "," : "", name);
    }
    json_t *json = json_text_or_null(buffer_string(&text));
    buffer_free(&text);
    return json;
}

void revise(struct executor *executor, const struct tuning *tuning, struct draft *draft, bool force)
{
    struct tuning old = tuning_of(executor);
    uint32_t cpus = executor->registry->config->cpus;
    draft_add_layers(draft, &(struct layer_change){executor->name, tuning_layer(&old, false),
                                                   tuning_layer(tuning, false), .cpus = cpus});
    if (tuning_has_canary(&old) || tuning_has_canary(tuning))
        draft_add_layers(draft, &(struct layer_change){executor->name, tuning_layer(&old, true),
                                                       tuning_layer(tuning, true), cpus,
                                                       .of_canary = true});
    json_t *before = members_text(&old), *after = members_text(tuning);
    if (before != after && !json_equal(before, after))
        draft_add(draft, executor->name, "canary", json_incref(before), json_incref(after));
    json_decref(before);
    json_decref(after);

    executor->canary_changes++;
    tuning_set(executor, tuning);
    executor_apply(executor, force);
    parents_review(executor->registry);
}
