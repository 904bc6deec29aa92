#include "daemon/registry/scan.h"

#include "common/resp.h"
#include "daemon/registry/kept.h"

/* Tasks that arrive during a scan may lie between those that it has yet to see. */
#define ROOM_FOR_NEWCOMERS 1000000

/* At least as many as are stored in the scan's state. */
static uint64_t stored_count(const struct scan *scan)
{
    const struct store_counts *counts = &scan->executor->queue->counts;
    switch (scan->state) {
    case TASK_QUEUED:
        return counts->ready + counts->behind_key;
    case TASK_DELAYED:
        return counts->delayed;
    case TASK_FAILED:
        return counts->failed;
    case TASK_RUNNING: /* on other hosts */
        return scan->executor->registry->fleet ? counts->ready : 0;
    case TASK_DISCARDED:
        return 0;
    default:
        return counts->kept;
    }
}

static bool may_hold_tasks(const struct scan *scan)
{
    if (!(scan->states & states_of(scan->state)))
        return false;
    if (scan->in_store)
        return stored_count(scan) > 0;
    if (task_state_is_final(scan->state) && scan->executor->kept_count > 0)
        return true;
    return scan->executor->tasks &&
           (!task_state_is_final(scan->state) || scan->state == TASK_EXPIRED);
}

static void step(struct scan *scan)
{
    scan->cursor = (struct store_cursor){0};
    scan->in_store = !scan->in_store;
    if (scan->in_store) {
        scan->stored_left = stored_count(scan) + ROOM_FOR_NEWCOMERS;
    } else if (++scan->state == TASK_STATES) {
        scan->state = 0;
        scan->executor = scan->one_executor ? NULL : scan->executor->hh.next;
    }
}

static void skip_empty_sections(struct scan *scan)
{
    while (scan->executor && !may_hold_tasks(scan))
        step(scan);
}

static void next_section(struct scan *scan)
{
    step(scan);
    skip_empty_sections(scan);
}

bool scan_begin(struct scan *scan, struct registry *registry, struct request *request,
                struct slice executor, unsigned states)
{
    scan->one_executor = executor.data != NULL;
    scan->executor = registry->executors;
    scan->states = states;
    if (scan->one_executor && !(scan->executor = executor_for_request(registry, request, executor)))
        return false;
    skip_empty_sections(scan);
    return true;
}

static void collect(const struct scan *scan, const struct task_view *view, struct buffer *views)
{
    if (view->executor == scan->executor && view->record.state == scan->state &&
        view->record.id > (uint64_t)scan->cursor.id)
        buffer_append(views, view, sizeof *view);
}

static int compare_ids(const void *a, const void *b)
{
    const struct task_view *first = a, *second = b;
    return (first->record.id > second->record.id) - (first->record.id < second->record.id);
}

static void memory_page_done(struct loop_call *call)
{
    struct scan *scan = CONTAINER_OF(call, struct scan, memory_page_done);
    scan->page_done(scan, false);
}

static void read_memory(struct scan *scan, uint32_t count)
{
    struct registry *registry = scan->executor->registry;
    struct buffer found = {0};
    if (task_state_is_final(scan->state))
        for (struct kept_task *kept = registry->kept; kept; kept = kept->hh.next)
            collect(scan, &kept->view, &found);
    for (struct task *task = scan->executor->tasks; task; task = task->next) {
        struct task_view view = task_view(task);
        if (!task->durable || task->overdue || scan->state == TASK_RUNNING)
            collect(scan, &view, &found);
    }
    struct task_view *views = (struct task_view *)found.data;
    size_t total = found.size / sizeof *views;
    if (total > 0)
        qsort(views, total, sizeof *views, compare_ids);
    for (size_t i = 0; i < MIN(total, count); i++) {
        scan->cursor.id = (int64_t)views[i].record.id;
        scan->see(scan, &views[i]);
    }
    buffer_free(&found);
    if (total <= count)
        next_section(scan);
    /* Posted, so that other work gets its turn between pages. */
    scan->memory_page_done.run = memory_page_done;
    loop_post(registry->loop, &scan->memory_page_done);
}

static void listed(struct store_op *op)
{
    struct scan *scan = CONTAINER_OF(op, struct scan, op);
    for (struct store_row *row = op->rows; row; row = row->next) {
        struct task *task = task_find(scan->executor->registry, row->record.id);
        struct task_view view = task ? task_view(task) : task_view_of_row(row);
        scan->stored_left -= scan->stored_left > 0;
        if (view.record.state == scan->state)
            scan->see(scan, &view);
    }
    store_rows_free(op->rows);
    scan->cursor = op->list.cursor;
    if (!op->list.more || scan->stored_left == 0)
        next_section(scan);
    scan->page_done(scan, op->status != STORE_OK);
}

void scan_page(struct scan *scan, uint32_t count)
{
    if (!scan->in_store) {
        read_memory(scan, count);
        return;
    }
    scan->op = (struct store_op){
        .kind = STORE_LIST,
        .done = listed,
        .queue = scan->executor->queue,
        .list = {scan->state, scan->cursor, count, .behind_key_first = scan->behind_key_first},
    };
    store_submit(scan->executor->registry->store, &scan->op);
}

json_t *scan_position(const struct scan *scan)
{
    if (!scan->executor)
        return json_null();
    return json_sprintf("%d:%d:%jd:%jd:%jd:%s", scan->state, scan->in_store,
                        (intmax_t)scan->cursor.section, (intmax_t)scan->cursor.position,
                        (intmax_t)scan->cursor.id, scan->executor->name);
}

static bool read_number(struct slice *text, int64_t *number)
{
    const char *colon = memchr(text->data, ':', text->size);
    if (!colon)
        return false;
    struct slice digits = {text->data, (size_t)(colon - text->data)};
    *text = (struct slice){colon + 1, text->size - digits.size - 1};
    return resp_parse_integer(digits, number);
}

bool scan_seek(struct scan *scan, struct registry *registry, struct slice position)
{
    int64_t state, in_store;
    struct executor *executor;
    if (!read_number(&position, &state) || !read_number(&position, &in_store) ||
        !read_number(&position, &scan->cursor.section) ||
        !read_number(&position, &scan->cursor.position) ||
        !read_number(&position, &scan->cursor.id))
        return false;
    HASH_FIND(hh, registry->executors, position.data, position.size, executor);
    if (!executor || state < 0 || state >= TASK_STATES ||
        (scan->one_executor && scan->executor && executor != scan->executor))
        return false;
    scan->executor = executor;
    scan->state = (enum task_state)state;
    scan->in_store = in_store != 0;
    scan->stored_left = UINT64_MAX;
    skip_empty_sections(scan);
    return true;
}
