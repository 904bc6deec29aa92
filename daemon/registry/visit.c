#include "daemon/registry/visit.h"

static struct visit *copy_of(const struct visit *visit)
{
    return memcpy(must(malloc(sizeof *visit)), visit, sizeof *visit);
}

static void arrive(const struct visit *visit, struct sighting sighting)
{
    if (task_view_allows(&sighting.view, visit->request->caller))
        visit->found(visit, &sighting);
    else
        answer_error(visit->request, "DENIED", "task %ju belongs to another user",
                     (uintmax_t)visit->id);
}

static bool arrive_in_memory(const struct visit *visit)
{
    struct task *task = task_find(visit->registry, visit->id);
    struct kept_task *kept = task ? NULL : kept_find(visit->registry, visit->id);
    if (task && visit->with_payload && !task->record.payload)
        return false;
    if (task)
        arrive(visit, (struct sighting){task_view(task), .task = task});
    else if (kept)
        arrive(visit, (struct sighting){kept->view, .kept = kept});
    return task || kept;
}

static void looked_up(struct store_op *op)
{
    struct visit *visit = CONTAINER_OF(op, struct visit, op);
    /* It may have been loaded meanwhile, and then memory knows better. */
    if (!arrive_in_memory(visit)) {
        if (op->status == STORE_OK)
            arrive(visit, (struct sighting){task_view_of_row(op->rows), .row = op->rows});
        else if (op->status == STORE_NOT_FOUND)
            answer_error(visit->request, "NOTFOUND", "task %ju does not exist or is no longer kept",
                         (uintmax_t)visit->id);
        else
            answer_store_failure(visit->registry, visit->request);
    }
    store_rows_free(op->rows);
    free(visit);
}

void visit_task(const struct visit *visit)
{
    if (arrive_in_memory(visit))
        return;
    struct visit *copy = copy_of(visit);
    copy->op = (struct store_op){
        .kind = STORE_LOOKUP,
        .done = looked_up,
        .id = visit->id,
        .lookup.with_payload = visit->with_payload,
    };
    visit->request->set_load(visit->request, LOAD_OF_LOOKUP);
    store_submit(visit->registry->store, &copy->op);
}

void visit_after(const struct visit *visit, struct task *task)
{
    struct visit *copy = copy_of(visit);
    visit->request->set_load(visit->request, LOAD_OF_LOOKUP);
    LL_PREPEND(task->visits, copy);
}

void visits_resume(struct visit *visits)
{
    struct visit *visit, *next;
    LL_FOREACH_SAFE(visits, visit, next) {
        if (visit->confirm)
            visit->confirm(visit->request);
        else
            visit_task(visit);
        free(visit);
    }
}

void visits_fail(struct visit *visits)
{
    struct visit *visit, *next;
    LL_FOREACH_SAFE(visits, visit, next) {
        answer_store_failure(visit->registry, visit->request);
        free(visit);
    }
}

static void show(const struct visit *visit, struct sighting *sighting)
{
    answer_json(visit->request, task_view_json(&sighting->view));
}

void registry_show(struct registry *registry, struct request *request, uint64_t id)
{
    visit_task(&(struct visit){registry, request, id, .found = show});
}

static void give_payload(const struct visit *visit, struct sighting *sighting)
{
    const struct task_record *record = &sighting->view.record;
    if (record->payload)
        answer_bytes(visit->request, blob_slice(record->payload));
    else
        answer_error(visit->request, "NOTFOUND", "the payload of task %ju is no longer kept",
                     (uintmax_t)visit->id);
}

void registry_payload(struct registry *registry, struct request *request, uint64_t id)
{
    visit_task(&(struct visit){registry, request, id, .with_payload = true, .found = give_payload});
}
