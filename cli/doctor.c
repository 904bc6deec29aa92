/* The subcommands that say what is wrong, and what the threads are doing. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "common/text.h"

static const struct column running_columns[] = {
    {"EXECUTOR", "executor"}, {"TASK", "task"},     {"ATTEMPT", "attempt"},
    {"FOR", "running_ms"},    {"THREAD", "thread"}, {"PID", "pid"},
    {"INSTANCE", "instance"}, {"DOING", "doing"},   {0},
};

static void add_line(struct buffer *out, const char *label, const char *text)
{
    if (!*text)
        return;
    buffer_printf(out, "  %-10s", label);
    text_append_printable(out, slice_of(text));
    buffer_append_string(out, "\n");
}

static void add_finding(struct buffer *out, const json_t *finding)
{
    const char *executor = text_field(finding, "executor");
    size_t instances = json_array_size(json_object_get(finding, "instances"));
    buffer_printf(out, "%s: %s (%s", *executor ? executor : "executord",
                  text_field(finding, "summary"), text_field(finding, "severity"));
    if (instances > 1)
        buffer_printf(out, ", in %zu instances", instances);
    buffer_append_string(out, ")\n");
    add_line(out, "Evidence", text_field(finding, "evidence"));
    add_line(out, "Advice", text_field(finding, "advice"));
    add_line(out, "Run", text_field(finding, "command"));
    buffer_append_string(out, "\n");
}

static void add_estimate(struct buffer *out, const json_t *estimate)
{
    buffer_printf(out, "%s: %" PRId64 " waiting", text_field(estimate, "executor"),
                  number_field(estimate, "waiting"));
    const json_t *slowest = json_object_get(estimate, "slowest");
    const json_t *pool = json_is_object(slowest) ? slowest : estimate;
    if (pool == slowest)
        buffer_printf(out, ", %" PRId64 " of them in the slowest instance, %s",
                      number_field(slowest, "waiting"), text_field(slowest, "instance"));
    double capacity = json_number_value(json_object_get(pool, "capacity_per_s"));
    double arrivals = json_number_value(json_object_get(pool, "arrivals_per_s"));
    if (capacity <= 0) {
        buffer_append_string(out, ". No task is ending, so there is no telling when they clear.\n");
        return;
    }
    buffer_printf(out, ". It can run %.1f a second and %.1f keep arriving, so they ", capacity,
                  arrivals);
    if (json_is_null(json_object_get(estimate, "drain_ms"))) {
        buffer_append_string(out, capacity > arrivals ? "may never clear.\n" : "never clear.\n");
        return;
    }
    buffer_append_string(out, "clear in about ");
    describe_duration(out, number_field(estimate, "drain_ms"));
    buffer_append_string(out, ".\n");
}

static void print_report(json_t *report)
{
    struct buffer out = {0};
    json_t *findings = json_object_get(report, "findings"), *each;
    size_t i;
    json_array_foreach(findings, i, each) {
        add_finding(&out, each);
    }
    if (json_array_size(findings) == 0)
        buffer_append_string(&out, "No findings.\n");
    json_array_foreach(json_object_get(report, "estimates"), i, each) {
        if (number_field(each, "waiting"))
            add_estimate(&out, each);
    }
    fputs(buffer_string(&out), stdout);
    buffer_free(&out);
}

int command_doctor(const struct invocation *run)
{
    return print_query(run, &WORDS("DOCTOR", word_at(run, 0)), print_report);
}

static void print_running(json_t *reply)
{
    json_t *rows = json_object_get(reply, "running"), *row;
    size_t i;
    json_array_foreach(rows, i, row) {
        bool waits = json_is_true(json_object_get(row, "waits_for_task"));
        json_object_set_new(row, "doing", json_string(waits ? "waiting for a task" : "running"));
    }
    if (json_array_size(rows))
        print_rows(rows, running_columns);
    else
        puts("No task is running.");
}

int command_running(const struct invocation *run)
{
    return print_query(run, &WORDS("RUNNING", word_at(run, 0)), print_running);
}
