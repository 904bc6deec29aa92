/* RETRY ALL and PURGE ALL: the request for one task, made for a page of them at a time. */
#include "daemon/registry/scan.h"

#define PAGE 1000

struct bulk {
    struct scan scan;
    struct registry *registry;
    struct request *request;
    bool purge;
    enum task_state state; /* purge */
    bool now;              /* retry */
    uint64_t first_new_id;
    int64_t began_ms;

    struct request each; /* stands for all the single requests at once */
    uint64_t ids[PAGE];
    size_t id_count;
    size_t unanswered;
    int64_t changed;
    bool failed;
    struct loop_call next_page;
};

static bool is_meant(const struct bulk *bulk, const struct task_record *record)
{
    /* Another host's ids may be higher although its tasks are older. */
    if (record->id >= bulk->first_new_id && record->submitted_ms >= bulk->began_ms)
        return false;
    if (bulk->purge)
        return true;
    /* A task that this has retried may fail again, and turn up on a later page. */
    bool ran_since = record->started_ms > bulk->began_ms &&
                     record->started_ms <= registry_ms_of(bulk->registry, clock_now_ns());
    return !ran_since && (record->state == TASK_FAILED || record->attempts > 0);
}

static void see(struct scan *scan, const struct task_view *view)
{
    struct bulk *bulk = CONTAINER_OF(scan, struct bulk, scan);
    if (is_meant(bulk, &view->record))
        bulk->ids[bulk->id_count++] = view->record.id;
}

static void next_page(struct loop_call *call)
{
    struct bulk *bulk = CONTAINER_OF(call, struct bulk, next_page);
    intmax_t changed = bulk->changed;
    if (bulk->failed) {
        answer_error(bulk->request, "STORE", "after %jd tasks: %s", changed,
                     registry_store_trouble(bulk->registry));
    } else if (!bulk->scan.executor) {
        answer_integer(bulk->request, changed);
    } else if (bulk->registry->phase != REGISTRY_OPEN) {
        answer_error(bulk->request, "SHUTDOWN", "the daemon is stopping, after %jd tasks", changed);
    } else {
        bulk->id_count = 0;
        scan_page(&bulk->scan, PAGE);
        return;
    }
    free(bulk);
}

static void one_fewer(struct bulk *bulk)
{
    if (--bulk->unanswered == 0)
        loop_defer(bulk->registry->loop, &bulk->next_page);
}

static void count_answer(struct request *request, const struct answer *answer)
{
    struct bulk *bulk = CONTAINER_OF(request, struct bulk, each);
    bulk->changed += answer->kind == ANSWER_INTEGER;
    bulk->failed |= answer->kind == ANSWER_ERROR && strcmp(answer->word, "STORE") == 0;
    one_fewer(bulk);
}

static void ignore_load(UNUSED struct request *request, UNUSED size_t load)
{
}

static void act_on_page(struct scan *scan, bool failed)
{
    struct bulk *bulk = CONTAINER_OF(scan, struct bulk, scan);
    bulk->failed = failed;
    bulk->unanswered = bulk->id_count + 1;
    for (size_t i = 0; i < bulk->id_count; i++) {
        if (bulk->purge)
            registry_purge(bulk->registry, &bulk->each, bulk->ids[i], bulk->state);
        else
            registry_retry(bulk->registry, &bulk->each, bulk->ids[i], bulk->now);
    }
    one_fewer(bulk);
}

static void begin(struct bulk *bulk, struct registry *registry, struct request *request,
                  struct slice executor, unsigned states)
{
    /* Purging a key's first task would let the next one start, and move it out of the scan's way.
     */
    bulk->scan = (struct scan){.see = see, .page_done = act_on_page, .behind_key_first = true};
    bulk->first_new_id = store_next_id(registry->store) ?: UINT64_MAX;
    bulk->began_ms = registry_ms_of(registry, clock_now_ns());
    bulk->registry = registry;
    bulk->request = request;
    bulk->each = (struct request){request->caller, count_answer, .set_load = ignore_load};
    bulk->next_page.run = next_page;
    if (!scan_begin(&bulk->scan, registry, request, executor, states)) {
        free(bulk);
        return;
    }
    request->set_load(request, LOAD_FULL);
    next_page(&bulk->next_page);
}

void registry_retry_all(struct registry *registry, struct request *request, struct slice executor,
                        bool now)
{
    struct bulk *bulk = NEW(struct bulk);
    bulk->now = now;
    begin(bulk, registry, request, executor,
          states_of(TASK_FAILED) | (now ? states_of(TASK_DELAYED) : 0));
}

void registry_purge_all(struct registry *registry, struct request *request,
                        struct task_filter filter)
{
    struct bulk *bulk = NEW(struct bulk);
    bulk->purge = true;
    bulk->state = filter.state;
    begin(bulk, registry, request, filter.executor, states_of(filter.state));
}
