/* The subcommands that only look. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/report.h"
#include "common/text.h"

static const struct column executor_columns[] = {
    {"NAME", "name"},     {"STATE", "state"},       {"CORE", "core"},
    {"MAX", "max"},       {"THREADS", "threads"},   {"ACTIVE", "active"},
    {"QUEUED", "queued"}, {"BACKLOG", "backlog"},   {"SUCCEEDED", "succeeded"},
    {"FAILED", "failed"}, {"REJECTED", "rejected"}, {0},
};

static const struct column resource_columns[] = {
    {"RESOURCE", "name"},
    {"IN USE", "in_use"},
    {"LIMIT", "limit"},
    {"CONFIGURED", "configured"},
    {"FOR", "override_ms"},
    {"EXECUTORS", "executors"},
    {0},
};

static const struct column task_columns[] = {
    {"ID", "id"},
    {"EXECUTOR", "executor"},
    {"STATE", "state"},
    {"ATTEMPTS", "attempts"},
    {"SUBMITTED", "submitted_at"},
    {"ERROR", "error"},
    {0},
};

static void note_text(struct buffer *notes, const char *label, const char *text)
{
    if (!*text)
        return;
    buffer_printf(notes, "%s: ", label);
    text_append_printable(notes, slice_of(text));
    buffer_append_string(notes, "\n");
}

static void note_pending(struct buffer *notes, const char *name, const json_t *pending)
{
    struct buffer text = {0};
    buffer_printf(&text, "pending core %" PRId64 ", max %" PRId64 " in ",
                  number_field(pending, "core"), number_field(pending, "max"));
    describe_duration(&text, number_field(pending, "in_ms"));
    buffer_printf(&text, " (%s)", text_field(pending, "reason"));
    note_text(notes, name, buffer_string(&text));
    buffer_free(&text);
}

/* What an operator should know and the table has no column for. */
static void note_executor(struct buffer *notes, const json_t *executor)
{
    const char *name = text_field(executor, "name");
    note_text(notes, name, text_field(executor, "reason"));
    if (number_field(executor, "paused_ms")) {
        buffer_printf(notes, "%s: resumes in ", name);
        describe_duration(notes, number_field(executor, "paused_ms"));
        buffer_append_string(notes, "\n");
    }
    if (json_is_object(json_object_get(executor, "pending")))
        note_pending(notes, name, json_object_get(executor, "pending"));
    if (number_field(executor, "failed_kept"))
        buffer_printf(notes, "%s: failed tasks to retry or purge: %" PRId64 "\n", name,
                      number_field(executor, "failed_kept"));
    if (number_field(executor, "held_keys"))
        buffer_printf(notes, "%s: keys held up by a failed task: %" PRId64 "\n", name,
                      number_field(executor, "held_keys"));
}

static void print_notes(const json_t *status)
{
    struct buffer notes = {0};
    const json_t *executors = json_object_get(status, "executors");
    for (size_t i = 0; i < json_array_size(executors); i++)
        note_executor(&notes, json_array_get(executors, i));
    note_text(&notes, "The config file is not in force", text_field(status, "config_error"));
    note_text(&notes, "The store is failing", text_field(status, "store_error"));
    if (notes.size)
        printf("\n%s", buffer_string(&notes));
    buffer_free(&notes);
}

static void print_daemon(json_t *status)
{
    printf("pid %" PRId64 ", config revision %" PRId64 "%s\n\n", number_field(status, "pid"),
           number_field(status, "revision"),
           json_is_true(json_object_get(status, "stopping")) ? ", stopping" : "");
    print_rows(json_object_get(status, "executors"), executor_columns);
    json_t *resources = json_object_get(status, "resources");
    if (json_array_size(resources)) {
        putchar('\n');
        print_rows(resources, resource_columns);
    }
    print_notes(status);
}

static int print_reply(const struct invocation *run, enum executor_code code,
                       struct executor_bytes *reply, void (*print_for_people)(json_t *))
{
    json_t *json;
    int status = take_json(code, reply, &json);
    if (status)
        return status;
    if (given(run, OPTION_JSON))
        print_json(json);
    else
        print_for_people(json);
    json_decref(json);
    return 0;
}

int command_status(const struct invocation *run)
{
    const char *name = word_at(run, 0);
    struct executor_bytes reply;
    enum executor_code code = executor_status(run->client, name, &reply);
    return print_reply(run, code, &reply, name ? print_fields : print_daemon);
}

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
static int print_page(const struct invocation *run, struct buffer *cursor)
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
        print_rows(json_object_get(page, "tasks"), task_columns);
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
    int status;
    do
        status = print_page(run, &cursor);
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
