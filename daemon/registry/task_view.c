#include "daemon/registry/task.h"

struct task_view task_view(const struct task *task)
{
    struct task_view view = {task->record, task->executor, task->durable};
    struct task_record *record = &view.record;
    record->behind_key |= task->place == PLACE_KEY;
    if (task_is_running(task)) {
        record->state = TASK_RUNNING;
        record->attempts++;
        record->started_ms = registry_ms_of(task->executor->registry, task->started_ns);
    } else if (task->place == PLACE_SETTLING) {
        record->state = task->shown.state;
        record->finished_ms = task->shown.finished_ms;
        record->output = task->shown.output;
    }
    if (task->overdue)
        record->state = TASK_EXPIRED;
    return view;
}

struct task_view task_view_of_row(const struct store_row *row)
{
    return (struct task_view){row->record, executor_of_queue(row->queue), .durable = true};
}

uint32_t task_view_failed_attempts(const struct task_view *view)
{
    const struct task_record *record = &view->record;
    bool last_did_not_fail = record->state == TASK_RUNNING || record->state == TASK_SUCCEEDED;
    return record->attempts - (last_did_not_fail && record->attempts > 0);
}

bool task_view_allows(const struct task_view *view, const struct caller *caller)
{
    return view->record.owner == caller->uid || registry_is_admin(view->executor->registry, caller);
}

static json_t *text_or_null(const struct blob *blob)
{
    return blob ? json_text(blob_slice(blob)) : json_null();
}

static json_t *time_or_null(int64_t stored_ms, struct store_clock clock)
{
    return stored_ms ? json_integer(stored_ms - clock.wall_offset_ms) : json_null();
}

json_t *task_view_json(const struct task_view *view)
{
    const struct task_record *record = &view->record;
    struct store_clock clock = store_clock(view->executor->registry->store);
    const struct json_field fields[] = {
        {"id", json_integer((json_int_t)record->id)},
        {"executor", json_text(slice_of(view->executor->name))},
        {"state", json_string(task_state_name(record->state))},
        {"durable", json_boolean(view->durable)},
        {"attempts", json_integer(record->attempts)},
        {"failed_attempts", json_integer(task_view_failed_attempts(view))},
        {"error", text_or_null(record->state == TASK_SUCCEEDED ? NULL : record->output)},
        {"priority", json_integer(record->priority)},
        {"key", text_or_null(record->key)},
        {"unique", text_or_null(record->unique)},
        {"behind_key", json_boolean(record->behind_key && !task_state_is_final(record->state))},
        {"owner", json_integer(record->owner)},
        {"payload_size", json_integer((json_int_t)record->payload_size)},
        {"submitted_at", time_or_null(record->submitted_ms, clock)},
        {"due_at", time_or_null(record->due_ms, clock)},
        {"deadline_at", time_or_null(record->deadline_ms, clock)},
        {"started_at", time_or_null(record->started_ms, clock)},
        {"finished_at", time_or_null(record->finished_ms, clock)},
    };
    return json_of_fields(fields, COUNT_OF(fields));
}
