/* TASKS: one page of the tasks that the caller may see. */
#include "daemon/registry/scan.h"

/* Past this, a search that finds little gives a short page and a cursor. */
#define MOST_SCANNED_PAGES 256

struct listing {
    struct scan scan;
    struct registry *registry;
    struct request *request;
    json_t *tasks;
    uint32_t limit;
    unsigned pages;
    uint64_t *ids; /* of `tasks` */
};

static void see(struct scan *scan, const struct task_view *view)
{
    struct listing *listing = CONTAINER_OF(scan, struct listing, scan);
    if (!task_view_allows(view, listing->request->caller))
        return;
    /* One that changes its state during the scan is met twice. */
    size_t place = 0, count = json_array_size(listing->tasks);
    while (place < count && listing->ids[place] != view->record.id)
        place++;
    listing->ids[place] = view->record.id;
    if (place < count)
        json_array_set_new(listing->tasks, place, task_view_json(view));
    else
        json_array_append_new(listing->tasks, task_view_json(view));
}

static void listing_free(struct listing *listing)
{
    json_decref(listing->tasks);
    free(listing->ids);
    free(listing);
}

static void carry_on(struct scan *scan, bool failed)
{
    struct listing *listing = CONTAINER_OF(scan, struct listing, scan);
    uint32_t wanted = listing->limit - (uint32_t)json_array_size(listing->tasks);
    if (!failed && scan->executor && wanted > 0 && listing->pages++ < MOST_SCANNED_PAGES) {
        scan_page(scan, wanted);
        return;
    }
    if (failed)
        answer_store_failure(listing->registry, listing->request);
    else
        answer_json(listing->request,
                    json_pack("{sOso}", "tasks", listing->tasks, "next", scan_position(scan)));
    listing_free(listing);
}

void registry_list(struct registry *registry, struct request *request, struct task_filter filter,
                   uint32_t limit, struct slice cursor)
{
    struct listing *listing = NEW(struct listing);
    *listing = (struct listing){
        {.see = see, .page_done = carry_on}, registry, request, json_array(), .limit = limit,
        .ids = NEW_ARRAY(uint64_t, limit)};
    if (!scan_begin(&listing->scan, registry, request, filter.executor, states_of(filter.state))) {
        listing_free(listing);
    } else if (cursor.data && !scan_seek(&listing->scan, registry, cursor)) {
        answer_error(request, "ERR", "AFTER takes the `next` of an earlier page, not '%.*s'",
                     QUOTED(cursor));
        listing_free(listing);
    } else {
        request->set_load(request, LOAD_FULL);
        carry_on(&listing->scan, false);
    }
}
