/* The subcommands that only look. */
#include <stdio.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/report.h"

static const struct column task_columns[] = {
    {"ID", "id"},
    {"EXECUTOR", "executor"},
    {"STATE", "state"},
    {"ATTEMPTS", "attempts"},
    {"SUBMITTED", "submitted_at"},
    {"ERROR", "error"},
    {0},
};

static int show_task(const struct invocation *run, int64_t id)
{
    struct executor_bytes reply;
    return print_reply(run, executor_task(run->client, id, &reply), &reply, print_fields);
}

int command_show(const struct invocation *run)
{
    return for_each_id(run, show_task);
}

static enum executor_code query(const struct invocation *run, const struct words *request,
                                struct executor_bytes *reply)
{
    return executor_query(run->client, request->items, words_count(request), 0, reply);
}

/* Replaces the cursor with that of the next page. It is empty at both ends of the list. */
static int print_page(const struct invocation *run, struct table *table, struct buffer *cursor)
{
    const char *const *options = run->arguments.text;
    struct words request = WORDS("TASKS");
    words_add_pair(&request, "EXECUTOR", word_at(run, 0) ?: options[OPTION_EXECUTOR]);
    words_add_pair(&request, "STATE", options[OPTION_STATE]);
    words_add_pair(&request, "LIMIT",
                   options[OPTION_LIMIT]
                       ?: given(run, OPTION_ALL) ? "1000"
                                                 : NULL);
    words_add_pair(&request, "AFTER", cursor->size ? buffer_string(cursor) : NULL);
    struct executor_bytes reply;
    json_t *page;
    int status = take_json(query(run, &request, &reply), &reply, &page);
    buffer_free(cursor);
    if (status)
        return status;
    if (given(run, OPTION_JSON))
        print_json(page);
    else
        print_more_rows(table, json_object_get(page, "tasks"), task_columns);
    json_t *next = json_object_get(page, "next");
    if (next && !json_is_null(next))
        describe_field(cursor, "next", next);
    json_decref(page);
    return 0;
}

int command_tasks(const struct invocation *run)
{
    if (word_at(run, 0) && given(run, OPTION_EXECUTOR))
        return report_usage("name the executor once: as NAME or with --executor");
    struct buffer cursor = {0};
    buffer_append_string(&cursor, run->arguments.text[OPTION_AFTER] ?: "");
    struct table table = {0};
    int status;
    do
        status = print_page(run, &table, &cursor);
    while (cursor.size && given(run, OPTION_ALL));
    if (cursor.size && !given(run, OPTION_JSON))
        report("there are more: add --after %s, or --all", buffer_string(&cursor));
    buffer_free(&cursor);
    return status;
}

static int print_answer(const struct invocation *run, const struct words *request,
                        void (*print)(struct slice))
{
    struct executor_bytes reply;
    enum executor_code code = query(run, request, &reply);
    if (code)
        return report_code(code);
    print((struct slice){reply.data, reply.size});
    executor_bytes_free(&reply);
    return 0;
}

static int print_payload(const struct invocation *run, int64_t id)
{
    struct words request = WORDS("PAYLOAD");
    words_add_number(&request, id);
    return print_answer(run, &request, print_bytes);
}

int command_payload(const struct invocation *run)
{
    return for_each_id(run, print_payload);
}

int command_ping(const struct invocation *run)
{
    int status = print_answer(run, &WORDS("PING"), print_bytes_as_line);
    return status == EXIT_FAILED ? EXIT_NO_DAEMON : status; /* such as one that is frozen */
}
