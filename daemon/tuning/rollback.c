/* Goes back to a revision's pool settings by overriding the file wherever it differs from them. */
#include "daemon/tuning/revise.h"

struct search {
    const struct registry *registry;
    const char *executor; /* NULL: all */
    uint64_t revision;
    bool found;
    uint64_t obstacle;  /* the latest revision, if it cannot be undone */
    const char *reason; /* why not */
    json_t *layers;     /* by executor, as they were at `revision` */
    json_t *edits;      /* by executor, what files have changed since; null if one removed it */
};

static bool concerns_only_canaries(json_t *entry)
{
    const char *source = json_string_at(entry, "source") ?: "";
    return strcmp(source, "file") != 0 && json_object_size(json_object_get(entry, "undo")) == 0;
}

static bool concerns_a_present_executor(const struct registry *registry, json_t *undo)
{
    const char *name;
    json_t *unused;
    json_object_foreach(undo, name, unused) {
        const struct executor *executor = executor_find(registry, slice_of(name));
        if (executor && executor->config)
            return true;
    }
    return false;
}

/* Rollbacks are stepped over together with what they undid, so that each goes further back. */
static bool look_for_latest_change(void *context, json_t *entry)
{
    struct search *search = context;
    uint64_t revision = json_count_at(entry, "revision");
    uint64_t returned_to = json_count_at(entry, "returned_to");
    json_t *undo = json_object_get(entry, "undo");
    if (revision > search->revision || concerns_only_canaries(entry) ||
        (search->executor && !json_object_get(undo, search->executor)))
        return true;
    if (returned_to &&
        (search->executor || !json_is_true(json_object_get(entry, "of_one_executor")))) {
        search->revision = returned_to;
        return true;
    }
    search->revision = revision - 1;
    search->found = concerns_a_present_executor(search->registry, undo);
    search->reason = json_object_size(undo) > 0
                         ? "changed only executors that the config lacks and no service has open"
                         : "changed no pool setting, and the other keys come only from the file";
    search->obstacle = search->found || revision == 1 ? 0 : revision;
    return false;
}

/* A change of a file records no overlay, so the one that a later change found still stands. */
static void take_earlier_layers(struct search *search, json_t *layers)
{
    const char *name;
    json_t *layer;
    json_object_foreach(layers, name, layer) {
        json_t *later = json_object_get(json_object_get(search->layers, name), UNDO_OVERLAY);
        if (later && !json_object_get(layer, UNDO_OVERLAY))
            json_object_set(layer, UNDO_OVERLAY, later);
        json_object_set(search->layers, name, layer);
    }
}

static void note_edits(struct search *search, json_t *entry)
{
    const char *name;
    json_t *layer;
    json_object_foreach(json_object_get(entry, "undo"), name, layer) {
        if (!json_object_get(search->edits, name))
            json_object_set_new(search->edits, name, json_object());
        json_object_update(json_object_get(search->edits, name),
                           json_object_get(layer, UNDO_EDITED));
    }
    json_object_foreach(json_object_get(entry, "removed"), name, layer) {
        json_object_set_new(search->edits, name, json_null());
    }
}

static bool gather_layers(void *context, json_t *entry)
{
    struct search *search = context;
    if (json_count_at(entry, "revision") <= search->revision)
        return false;
    take_earlier_layers(search, json_object_get(entry, "undo"));
    take_earlier_layers(search, json_object_get(entry, "removed"));
    note_edits(search, entry);
    return true;
}

static bool is_in_scope(const struct executor *executor, const struct executor *only)
{
    return executor->config && (!only || executor == only);
}

static struct executor *latest_canary(const struct registry *registry, const struct executor *only)
{
    struct executor *latest = NULL;
    for (struct executor *each = registry->executors; each; each = each->hh.next)
        if (is_in_scope(each, only) && tuning_has_canary(each->tuning) &&
            (!latest || each->tuning->canary.revision > latest->tuning->canary.revision))
            latest = each;
    return latest;
}

static void withdraw_canary(struct executor *executor, struct request *request)
{
    struct tuning tuning = tuning_of(executor);
    struct draft draft = draft_new();
    tuning.canary = (struct canary){0};
    revise_canary(executor, &tuning, &draft, true);
    history_commit(executor->registry, &draft,
                   (struct origin){"rollback", .caller = request->caller}, request, NULL);
}

static void override_own_file(struct tuning *tuning, const struct settings_layer *then,
                              uint32_t cpus)
{
    tuning->overlay = overlay_between(&tuning->file, then);
    /* The two may differ only in which of core and max yields. */
    struct settings_layer now = tuning_layer(tuning, false);
    tuning->overlay.covers[SETTING_CORE] |= settings_layer_resolve(&now, cpus, false).pool.core !=
                                            settings_layer_resolve(then, cpus, false).pool.core;
}

/* Hosts' files differ, so this host's says nothing about which keys need an override. */
static void override_edited_keys(struct tuning *tuning, const struct settings_layer *then,
                                 json_t *edits)
{
    struct overlay edited = overlay_load(edits);
    edited.layer = *then;
    overlay_merge(&tuning->overlay, &edited);
}

static void restore(struct executor *executor, const struct search *search, struct draft *draft)
{
    struct tuning tuning = tuning_of(executor);
    json_t *saved = json_object_get(search->layers, executor->name);
    bool withdraws = tuning.canary.revision > search->revision;
    if (withdraws)
        tuning.canary = (struct canary){0};
    if (json_object_get(saved, UNDO_OVERLAY))
        tuning.overlay = overlay_load(json_object_get(saved, UNDO_OVERLAY));
    if (saved) {
        struct settings_layer then = layer_load(saved);
        json_t *edits = json_object_get(search->edits, executor->name);
        if (executor->registry->fleet && json_is_object(edits))
            override_edited_keys(&tuning, &then, edits);
        else
            override_own_file(&tuning, &then, executor->registry->config->cpus);
        tuning.rolled_back_to = search->revision;
    }
    if (saved || withdraws)
        revise(executor, &tuning, draft, true);
}

static void return_to(struct registry *registry, struct request *request, struct search *search,
                      const struct executor *only)
{
    struct draft draft = draft_new();
    search->layers = json_object();
    search->edits = json_object();
    history_walk(registry, gather_layers, search);
    for (struct executor *each = registry->executors; each; each = each->hh.next)
        if (is_in_scope(each, only))
            restore(each, search, &draft);
    json_decref(search->layers);
    json_decref(search->edits);
    history_commit(registry, &draft,
                   (struct origin){"rollback", request->caller, search->revision, only != NULL},
                   request, NULL);
}

static void undo_latest(struct registry *registry, struct request *request, struct search *search,
                        const struct executor *only)
{
    struct executor *with_canary = latest_canary(registry, only);
    if (with_canary) {
        withdraw_canary(with_canary, request);
        return;
    }
    search->revision = registry->revision;
    history_walk(registry, look_for_latest_change, search);
    if (search->found)
        return_to(registry, request, search, only);
    else if (search->obstacle)
        answer_error(request, "CONFLICT",
                     "revision %ju %s; edit the file, or name an earlier revision",
                     (uintmax_t)search->obstacle, search->reason);
    else
        answer_error(request, "CONFLICT", "the history has no change left to undo");
}

void registry_rollback(struct registry *registry, struct request *request, uint64_t revision,
                       struct slice name)
{
    struct executor *only = name.data ? executor_for_request(registry, request, name) : NULL;
    if (name.data && !only)
        return;
    struct search search = {registry, only ? only->name : NULL, .revision = revision};
    uintmax_t oldest = history_oldest_revision(registry);
    if (registry->phase != REGISTRY_OPEN)
        answer_error(request, "SHUTDOWN", "the daemon is stopping");
    else if (only && !only->config)
        answer_error(request, "NOTFOUND", "%s is not in this daemon's config", only->name);
    else if (revision == 0)
        undo_latest(registry, request, &search, only);
    else if (revision < oldest || revision > registry->revision)
        answer_error(request, "NOTFOUND", "a rollback can return to revisions %ju to %ju", oldest,
                     (uintmax_t)registry->revision);
    else
        return_to(registry, request, &search, only);
}

void registry_withdraw(struct registry *registry, struct request *request, struct slice name)
{
    struct executor *only = name.data ? executor_for_request(registry, request, name) : NULL;
    if (name.data && !only)
        return;
    struct executor *with_canary = latest_canary(registry, only);
    if (registry->phase != REGISTRY_OPEN)
        answer_error(request, "SHUTDOWN", "the daemon is stopping");
    else if (!with_canary)
        answer_error(request, "CONFLICT", "there is no canary to withdraw");
    else
        withdraw_canary(with_canary, request);
}
