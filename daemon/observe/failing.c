#include "daemon/observe/failing.h"

#include "daemon/registry/executor.h"
#include "daemon/registry/task.h"

#define FEWEST_IN_A_ROW 3 /* for a handler that has been seen to work */
#define LONGEST_QUOTED_ERROR 300

void failing_note(const struct task *task)
{
    struct failing *failing = &task->executor->failing;
    failing->attempts++;
    failing->latest_ns = loop_now(task->executor->registry->loop);
    failing->task = task->record.id;
    failing->owner = task->record.owner;
    blob_replace(&failing->error, blob_ref(task->record.output));
}

void failing_clear(struct failing *failing)
{
    blob_unref(failing->error);
    *failing = (struct failing){0};
}

static bool is_worth_mentioning(const struct executor *executor)
{
    const struct failing *failing = &executor->failing;
    if (failing->attempts < (executor->counters.ended[TASK_SUCCEEDED] ? FEWEST_IN_A_ROW : 1))
        return false;
    return executor->tasks || executor_backlog(executor) > 0 ||
           loop_now(executor->registry->loop) - failing->latest_ns < MINUTE;
}

char *failing_describe(const struct executor *executor, const struct caller *caller)
{
    if (!is_worth_mentioning(executor))
        return NULL;
    const struct failing *failing = &executor->failing;
    struct task_view view = {.record.owner = failing->owner,
                             .executor = (struct executor *)executor};
    char *count = failing->attempts == 1
                      ? format_string("the last attempt")
                      : format_string("the last %ju attempts", (uintmax_t)failing->attempts);
    char *text = task_view_allows(&view, caller)
                     ? format_string("%s failed; task %ju: %.*s", count, (uintmax_t)failing->task,
                                     LONGEST_QUOTED_ERROR, failing->error->data)
                     : format_string("%s failed; an admin can see the error", count);
    free(count);
    return text;
}
