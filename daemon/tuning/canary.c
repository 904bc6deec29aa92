#include "daemon/tuning/canary.h"

#include <math.h>

#include "daemon/registry/figures_json.h"
#include "daemon/tuning/tuning.h"

bool canary_includes(const struct instance *instance)
{
    const struct tuning *tuning = instance->executor->tuning;
    return tuning && json_object_get(tuning->canary.members, instance->name);
}

struct pending canary_pending(const struct executor *executor)
{
    for (const struct instance *each = executor->instances; each; each = each->next)
        if (canary_includes(each) && sizing_pending(&each->sizing).until_ns != NEVER)
            return sizing_pending(&each->sizing);
    return (struct pending){.until_ns = NEVER};
}

/* Instances of one name go together. Those that have it already come first, so that a canary
 * widens without moving. */
static void choose_up_to(const struct executor *executor, uint64_t room, json_t *members)
{
    json_t *counts = must(json_object());
    for (const struct instance *each = executor->instances; each; each = each->next)
        json_object_set_new(counts, each->name, json_count(json_count_at(counts, each->name) + 1));
    for (int present = 1; present >= 0; present--)
        for (const struct instance *each = executor->instances; each; each = each->next) {
            uint64_t count = json_count_at(counts, each->name);
            if (canary_includes(each) != present || count > room ||
                json_object_get(members, each->name))
                continue;
            json_object_set_new(members, each->name, json_true());
            room -= count;
        }
    json_decref(counts);
}

static void choose_share(const struct executor *executor, const char *choice, json_t *members,
                         struct buffer *error)
{
    char *end;
    double percent = strtod(choice, &end);
    if (strcmp(end + strspn(end, " "), "%") != 0 || !(percent > 0 && percent <= 100)) {
        buffer_printf(error, "a canary's share is above 0%% and up to 100%%, not '%.60s'", choice);
        return;
    }
    choose_up_to(executor, (uint64_t)ceil(percent * executor->instance_count / 100), members);
    if (json_object_size(members) == 0)
        buffer_printf(error,
                      "more than %.60s of the instances share each name; give each its own "
                      "EXECUTORD_INSTANCE",
                      choice);
}

static void choose_named(const struct executor *executor, const char *name, json_t *members,
                         struct buffer *error)
{
    char *end;
    long pid = strtol(name, &end, 10);
    const struct instance *found = executor->instances;
    while (found && strcmp(found->name, name) != 0 && (*end || found->caller->pid != pid))
        found = found->next;
    if (found)
        json_object_set_new(members, found->name, json_true());
    else
        buffer_printf(error, "%s has no instance '%.60s'; its status lists them", executor->name,
                      name);
}

static void choose_listed(const struct executor *executor, const char *choice, json_t *members,
                          struct buffer *error)
{
    char *list = must(strdup(choice)), *rest;
    for (char *name = strtok_r(list, ", ", &rest); name && !error->size;
         name = strtok_r(NULL, ", ", &rest))
        choose_named(executor, name, members, error);
    if (!error->size && json_object_size(members) == 0)
        buffer_printf(error, "a canary is a share such as 25%%, or the names of instances");
    free(list);
}

json_t *canary_choose(const struct executor *executor, const char *choice, struct buffer *error)
{
    json_t *members = must(json_object());
    if (executor_is_hosted(executor))
        buffer_printf(error, "%s is hosted: it has one pool, and no instances to choose from",
                      executor->name);
    else if (!executor->instances)
        buffer_printf(error, "no service has %s open, so none can be its canary", executor->name);
    else if (strchr(choice, '%'))
        choose_share(executor, choice, members, error);
    else
        choose_listed(executor, choice, members, error);
    if (!error->size)
        return members;
    json_decref(members);
    return NULL;
}

static json_t *group_json(const struct executor *executor, bool members)
{
    struct figures total = {0};
    uint64_t count = 0;
    for (const struct instance *each = executor->instances; each; each = each->next) {
        if (canary_includes(each) != members)
            continue;
        struct figures since = each->figures;
        figures_subtract(&since, each->baseline ?: &each->figures);
        figures_add(&total, &since);
        count++;
    }
    json_t *json = json_pack("{so}", "instances", json_count(count));
    figures_put_json(json, &total);
    return json;
}

json_t *canary_json(const struct executor *executor)
{
    if (!tuning_has_canary(executor->tuning))
        return json_null();
    const struct canary *canary = &executor->tuning->canary;
    json_t *names = json_array(), *unused;
    const char *name;
    json_object_foreach(canary->members, name, unused) {
        json_array_append_new(names, json_string(name));
    }
    const struct json_field fields[] = {
        {"settings", overlay_to_json(&canary->overlay)}, {"members", names},
        {"revision", json_count(canary->revision)},      {"canary", group_json(executor, true)},
        {"rest", group_json(executor, false)},
    };
    return json_of_fields(fields, COUNT_OF(fields));
}
