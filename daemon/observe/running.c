/* What each busy thread is doing. */
#include <unistd.h>

#include "daemon/observe/observer.h"
#include "daemon/registry/crew.h"

#define SILENT_WHEN_FROZEN (5 * SECOND)

struct search {
    const struct executor *only;
    void (*visit)(void *context, const struct busy *busy);
    void *context;
};

static void visit_task(void *context, const struct task *task)
{
    const struct search *search = context;
    if (search->only && task->executor != search->only)
        return;
    struct busy busy = {
        .executor = task->executor,
        .task = task->record.id,
        .attempt = task->attempt.number,
        .waits_for_task = task->waits != NULL,
        .run_ns = MAX(loop_now(task->executor->registry->loop) - task->started_ns, 0),
        .thread = task->attempt.thread,
        .process = task->attempt.process_group,
    };
    search->visit(search->context, &busy);
}

void busy_each_of_instance(const struct instance *instance,
                           void (*visit)(void *context, const struct busy *busy), void *context)
{
    int64_t age_ns = loop_now(instance->executor->registry->loop) - instance->reported_ns;
    /* Its tasks may have ended since it reported, unless the service itself has frozen. */
    if (age_ns < SILENT_WHEN_FROZEN)
        age_ns = 0;
    for (size_t i = 0; i < instance->figures.busy_count; i++) {
        const struct busy_thread *thread = &instance->figures.busy[i];
        visit(context, &(struct busy){instance->executor, instance,
                                      .run_ns = clock_add(thread->run_ns, age_ns),
                                      .thread = thread->id, .process = instance->caller->pid});
    }
}

void busy_each(struct registry *registry, const struct executor *only,
               void (*visit)(void *context, const struct busy *busy), void *context)
{
    crew_each_running(registry, visit_task, &(struct search){only, visit, context});
    for (const struct instance *each = only ? only->instances : registry->instances; each;
         each = only ? each->next : each->hh.next)
        busy_each_of_instance(each, visit, context);
}

struct listing {
    const struct caller *caller;
    struct buffer found; /* of struct busy */
};

static void note(void *context, const struct busy *busy)
{
    struct listing *listing = context;
    if (executor_allows(busy->executor, listing->caller))
        buffer_append(&listing->found, busy, sizeof *busy);
}

static int longest_first(const void *a, const void *b)
{
    const struct busy *first = a, *second = b;
    return (first->run_ns < second->run_ns) - (first->run_ns > second->run_ns);
}

static json_t *busy_json(const struct busy *busy)
{
    const struct json_field fields[] = {
        {"executor", json_text_or_null(busy->executor->name)},
        {"instance", json_text_or_null(busy->instance ? busy->instance->name : NULL)},
        {"task", json_count_or_null(busy->task)},
        {"attempt", json_count_or_null(busy->attempt)},
        {"running_ms", json_integer(busy->run_ns / MILLISECOND)},
        {"thread", json_count_or_null(busy->thread)},
        {"pid", json_integer(busy->process || busy->instance ? busy->process : getpid())},
        {"waits_for_task", json_boolean(busy->waits_for_task)},
    };
    return json_of_fields(fields, COUNT_OF(fields));
}

void observe_running(struct registry *registry, struct request *request, struct slice name)
{
    const struct executor *only = name.data ? executor_for_request(registry, request, name) : NULL;
    if (name.data && !only)
        return;
    struct listing listing = {.caller = request->caller};
    busy_each(registry, only, note, &listing);
    if (listing.found.failed)
        out_of_memory();
    struct busy *found = (struct busy *)listing.found.data;
    size_t count = listing.found.size / sizeof *found;
    if (count)
        qsort(found, count, sizeof *found, longest_first);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, busy_json(&found[i]));
    buffer_free(&listing.found);
    answer_json(request, json_pack("{so}", "running", list));
}
