/* The daemon's and an executor's status, for people. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/report.h"
#include "common/text.h"

#define DEFAULT_VALUE "(default)"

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

#define FIGURE_COLUMNS                                                                             \
    {"THREADS", "threads"}, {"ACTIVE", "active"}, {"QUEUED", "queued"},                            \
        {"SUCCEEDED", "succeeded"}, {"FAILED", "failed"}, {"REJECTED", "rejected"},                \
        {"WAIT P95", "wait_ms"},                                                                   \
    {                                                                                              \
        "RUN P95", "run_ms"                                                                        \
    }

static const struct column instance_columns[] = {
    {"INSTANCE", "name"},
    {"PID", "pid"},
    {"CANARY", "canary"},
    {"CORE", "core"},
    {"MAX", "max"},
    FIGURE_COLUMNS,
    {0},
};

static const struct column group_columns[] = {
    {"SINCE THE CANARY", "name"},
    {"INSTANCES", "instances"},
    FIGURE_COLUMNS,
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

static void note_settings(struct buffer *notes, const char *name, const char *label,
                          json_t *settings)
{
    const char *key;
    json_t *value;
    if (json_object_size(settings) == 0)
        return;
    buffer_printf(notes, "%s: %s", name, label);
    json_object_foreach(settings, key, value) {
        buffer_printf(notes, " %s=%s", key, json_string_value(value) ?: DEFAULT_VALUE);
    }
    buffer_append_string(notes, "\n");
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
    note_settings(notes, name,
                  number_field(executor, "rolled_back_to") ? "rolled back to" : "tuned to",
                  json_object_get(executor, "overrides"));
    note_settings(notes, name, "a canary is trying",
                  json_object_get(json_object_get(executor, "canary"), "settings"));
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
    if (number_field(status, "rolled_back_to"))
        buffer_printf(&notes, "Rolled back to revision %" PRId64 "; the file is as it was\n",
                      number_field(status, "rolled_back_to"));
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

static void print_figures(json_t *rows, const struct column *columns)
{
    json_t *row;
    size_t i;
    json_array_foreach(rows, i, row) {
        json_object_set(row, "wait_ms",
                        json_object_get(json_object_get(row, "queue_wait"), "p95_ms"));
        json_object_set(row, "run_ms", json_object_get(json_object_get(row, "run_time"), "p95_ms"));
    }
    putchar('\n');
    print_rows(rows, columns);
}

/* Removes a field, for the caller to free. */
static json_t *take_field(json_t *object, const char *name)
{
    json_t *value = json_incref(json_object_get(object, name));
    json_object_del(object, name);
    return value;
}

/* An override that takes a key back to its default is null, which would be left out. */
static void name_defaults(json_t *settings)
{
    const char *key;
    json_t *value;
    json_object_foreach(settings, key, value) {
        if (json_is_null(value))
            json_object_set_new(settings, key, json_string(DEFAULT_VALUE));
    }
}

static void print_executor(json_t *executor)
{
    json_t *instances = take_field(executor, "instances"), *groups = json_array();
    json_t *canary = json_object_get(executor, "canary");
    for (size_t i = 0; i < 2 && json_is_object(canary); i++) {
        const char *name = i == 0 ? "canary" : "rest";
        json_array_append_new(groups, take_field(canary, name));
        json_object_set_new(json_array_get(groups, i), "name", json_string(name));
    }
    name_defaults(json_object_get(executor, "overrides"));
    name_defaults(json_object_get(canary, "settings"));
    print_fields(executor);
    if (json_array_size(instances))
        print_figures(instances, instance_columns);
    if (json_array_size(groups))
        print_figures(groups, group_columns);
    json_decref(instances);
    json_decref(groups);
}

static void print_fleet(json_t *status)
{
    static const struct column columns[] = {
        {"HOST", "name"},        {"PID", "pid"},   {"REVISION", "revision"}, {"VERSION", "version"},
        {"SINCE", "started_at"}, {"THIS", "this"}, {"SOCKET", "socket"},     {0},
    };
    json_t *hosts = json_object_get(status, "hosts");
    if (json_is_array(hosts))
        print_rows(hosts, columns);
    else
        puts("This daemon has a SQLite database, which no other host shares.");
    putchar('\n');
    print_daemon(status);
}

int command_status(const struct invocation *run)
{
    const char *name = word_at(run, 0);
    if (name && given(run, OPTION_FLEET))
        return report_usage("--fleet lists hosts, and takes no executor's name");
    struct executor_bytes reply;
    enum executor_code code = executor_status(run->client, name, &reply);
    if (given(run, OPTION_FLEET))
        return print_reply(run, code, &reply, print_fleet);
    return print_reply(run, code, &reply, name ? print_executor : print_daemon);
}
