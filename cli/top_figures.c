/* Fetching what `executorctl top` shows. */
#include "cli/output.h"
#include "cli/top.h"
#include "daemon/base/memory.h"

#define ANSWER_TIMEOUT_MS 2000 /* keys wait meanwhile */
#define LONGEST_TREND 300

json_t *top_executors(const struct top *top)
{
    return json_object_get(top->status, "executors");
}

static const char *name_at(const struct top *top, size_t index)
{
    return text_field(json_array_get(top_executors(top), index), "name");
}

static int64_t waiting_of(int64_t queued, int64_t backlog, int64_t active)
{
    return MAX(queued, backlog - active);
}

int64_t top_waiting(const json_t *executor)
{
    return waiting_of(number_field(executor, "queued"), number_field(executor, "backlog"),
                      number_field(executor, "active"));
}

static void replace(json_t **slot, json_t *value)
{
    json_decref(*slot);
    *slot = value;
}

/* Gives NULL on failure. */
static enum executor_code query(executor_client *client, const struct words *request, json_t **json)
{
    struct executor_bytes reply = {0};
    enum executor_code code =
        executor_query(client, request->items, words_count(request), ANSWER_TIMEOUT_MS, &reply);
    replace(json, parse_reply(&reply));
    return code;
}

static int64_t series_at(const json_t *series, const char *column, size_t second)
{
    return json_integer_value(json_array_get(json_object_get(series, column), second));
}

/* Adds the column `waiting`. */
static enum executor_code query_series(executor_client *client, const char *name, json_t **series)
{
    enum executor_code code = query(client, &WORDS("SERIES", name), series);
    json_t *waiting = json_array();
    for (size_t i = 0; i < json_array_size(json_object_get(*series, "at")); i++)
        json_array_append_new(waiting, json_integer(waiting_of(series_at(*series, "queued", i),
                                                               series_at(*series, "backlog", i),
                                                               series_at(*series, "active", i))));
    json_object_set_new(*series, "waiting", waiting);
    return code;
}

/* A row's past is fetched once, when it first shows. After that the status extends it. */
static void start_trends(struct top *top, executor_client *client)
{
    size_t end = MIN(top->first_row + top->rows, json_array_size(top_executors(top)));
    json_t *series = NULL;
    for (size_t i = top->first_row; i < end; i++) {
        if (json_object_get(top->trends, name_at(top, i)))
            continue;
        if (query_series(client, name_at(top, i), &series))
            break;
        json_object_set(top->trends, name_at(top, i), json_object_get(series, "waiting"));
    }
    json_decref(series);
}

/* Also forgets the executors that have gone. */
static void extend_trends(struct top *top)
{
    json_t *trends = must(json_object()), *executor;
    size_t i;
    json_array_foreach(top_executors(top), i, executor) {
        json_t *trend = json_object_get(top->trends, name_at(top, i));
        json_array_append_new(trend, json_integer(top_waiting(executor)));
        if (json_array_size(trend) > LONGEST_TREND)
            json_array_remove(trend, 0);
        json_object_set(trends, name_at(top, i), trend);
    }
    replace(&top->trends, trends);
}

void top_move_selection(struct top *top, executor_client *client, long by)
{
    long last = (long)json_array_size(top_executors(top)) - 1;
    size_t before = top->selected;
    top->selected = MAX(MIN((long)top->selected + by, last), 0);
    if (!top->outage && last >= 0)
        query_series(client, name_at(top, top->selected), &top->series);
    else if (top->selected != before || last < 0)
        replace(&top->series, NULL);
}

/* The selection stays with its executor when others come and go. */
static void take_status(struct top *top, json_t *status)
{
    char *selected = must(strdup(name_at(top, top->selected)));
    if (number_field(status, "pid") != number_field(top->status, "pid"))
        replace(&top->trends, NULL);
    replace(&top->status, status);
    for (size_t i = 0; i < json_array_size(top_executors(top)); i++)
        if (strcmp(name_at(top, i), selected) == 0)
            top->selected = i;
    free(selected);
}

void top_update(struct top *top, executor_client *client)
{
    json_t *status = NULL, *diagnosis = NULL;
    enum executor_code code = query(client, &WORDS("STATUS"), &status);
    free(top->outage);
    top->outage = code ? must(strdup(executor_last_error())) : NULL;
    if (code)
        return;
    take_status(top, status);
    extend_trends(top);
    start_trends(top, client);
    top_move_selection(top, client, 0);
    query(client, &WORDS("DOCTOR"), &diagnosis);
    replace(&top->findings, json_incref(json_object_get(diagnosis, "findings")));
    json_decref(diagnosis);
}

void top_free(struct top *top)
{
    json_decref(top->status);
    json_decref(top->trends);
    json_decref(top->findings);
    json_decref(top->series);
    free(top->outage);
}
