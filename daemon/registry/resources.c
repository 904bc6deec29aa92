#include "daemon/registry/resources.h"

#include "daemon/registry/crew.h"
#include "daemon/registry/parents.h"
#include "daemon/registry/scheduler.h"

static void limit_changed(struct override *override)
{
    loop_defer(override->registry->loop, &override->registry->share);
    parents_review(override->registry);
}

struct resource *resource_named(struct registry *registry, const char *name)
{
    struct resource *resource;
    HASH_FIND_STR(registry->resources, name, resource);
    if (!resource) {
        resource = NEW(struct resource);
        resource->name = must(strdup(name));
        resource->override = (struct override){.registry = registry, .changed = limit_changed};
        HASH_ADD_KEYPTR(hh, registry->resources, resource->name, strlen(name), resource);
    }
    return resource;
}

uint32_t resource_limit(const struct resource *resource)
{
    return resource->override.active ? resource->override.limit : resource->configured;
}

static void set_holding(struct executor *executor, uint32_t holding)
{
    for (struct resource **used = executor->uses; *used; used++)
        (*used)->in_use += holding - executor->holding;
    executor->holding = holding;
}

/* Behind a closed gate the pool's count can only fall by itself, so `holding` is never too low. */
void resources_recount(struct executor *executor)
{
    set_holding(executor, executor->crew ? pool_figures(executor->crew->pool).active : 0);
}

static bool is_among(const struct resource *resource, struct resource *const *uses)
{
    while (*uses && *uses != resource)
        uses++;
    return *uses != NULL;
}

static void add_hold(struct task *task, struct resource *resource)
{
    struct resource_hold *hold = NEW(struct resource_hold);
    hold->resource = resource;
    resource->in_use++;
    LL_PREPEND(task->holds, hold);
}

static void drop_hold(struct resource_hold **link)
{
    struct resource_hold *hold = *link;
    *link = hold->next;
    hold->resource->in_use--;
    free(hold);
}

/* An attempt finishes as it began, so it may still be using what its executor gives up. */
static void update_holds(struct task *task, struct resource *const *new_uses)
{
    for (struct resource_hold **link = &task->holds; *link;) {
        if (is_among((*link)->resource, new_uses))
            drop_hold(link);
        else
            link = &(*link)->next;
    }
    for (struct resource **used = task->executor->uses; *used; used++)
        if (!is_among(*used, new_uses) && scheduler_has_started(task))
            add_hold(task, *used);
}

void resources_set_uses(struct executor *executor, char *const *names)
{
    size_t count = 0;
    while (names[count])
        count++;
    struct resource **uses = NEW_ARRAY(struct resource *, count + 1);
    for (size_t i = 0; i < count; i++)
        uses[i] = resource_named(executor->registry, names[i]);
    for (struct task *task = executor->tasks; task; task = task->next)
        update_holds(task, uses);
    set_holding(executor, 0);
    free(executor->uses);
    executor->uses = uses;
    resources_recount(executor);
}

bool resources_release_holds(struct task *task)
{
    bool had_any = task->holds != NULL;
    while (task->holds)
        drop_hold(&task->holds);
    return had_any;
}

static bool lacks(const struct executor *executor, const struct resource *resource)
{
    /* A running task may be waiting for this one, and holding what the earmarker waits for. */
    uint32_t earmarked = executor->awaited_count ? 0 : resource->earmarked;
    return (uint64_t)resource->in_use + earmarked >= resource_limit(resource);
}

bool resources_allow(const struct executor *executor)
{
    for (struct resource **used = executor->uses; *used; used++)
        if (lacks(executor, *used))
            return false;
    return true;
}

void resources_take(struct executor *executor)
{
    set_holding(executor, executor->holding + 1);
    executor->registry->grants++;
    for (struct resource **used = executor->uses; *used; used++)
        (*used)->last_grant = executor->registry->grants;
}

/* An executor that needs several resources might never find them all free. Once it has been
 * overtaken on each that it lacks, the others are kept for it. */
void resources_earmark_if_starved(struct executor *executor)
{
    for (struct resource **used = executor->uses; *used; used++)
        if (lacks(executor, *used) &&
            (resource_limit(*used) == 0 || (*used)->last_grant <= executor->in_line_since))
            return;
    for (struct resource **used = executor->uses; *used; used++)
        if (!lacks(executor, *used))
            (*used)->earmarked++;
}

void resources_clear_earmarks(struct registry *registry)
{
    for (struct resource *resource = registry->resources; resource; resource = resource->hh.next)
        resource->earmarked = 0;
}
