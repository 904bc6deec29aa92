/* Running one task: submit, call and result. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/report.h"
#include "common/clock.h"

static int read_payload(const struct invocation *run, struct buffer *payload)
{
    if (word_at(run, 1)) {
        buffer_append_string(payload, word_at(run, 1));
        return payload->failed ? EXIT_FAILED : 0;
    }
    if (isatty(STDIN_FILENO))
        report("type the payload, then Ctrl-D");
    ssize_t size;
    do
        size = input_read(payload);
    while (size > 0);
    return size < 0 ? EXIT_FAILED : 0;
}

static bool is_in_state(const json_t *task, const char *state)
{
    return strcmp(text_field(task, "state"), state) == 0;
}

static bool is_unfinished(const json_t *task)
{
    return is_in_state(task, "delayed") || is_in_state(task, "queued") ||
           is_in_state(task, "running");
}

static void report_failed_attempt(int64_t id, const json_t *task)
{
    struct buffer next = {0};
    if (is_in_state(task, "delayed")) {
        buffer_append_string(&next, ", next in ");
        describe_duration(&next, number_field(task, "due_at") - clock_wall_ms());
    }
    const char *error = text_field(task, "error");
    size_t length = strlen(error);
    while (length && error[length - 1] == '\n')
        length--;
    report("task %" PRId64 ": attempt %" PRId64 " failed%s%s%.*s", id,
           number_field(task, "failed_attempts"), buffer_string(&next), length ? ": " : "",
           (int)length, error);
    buffer_free(&next);
}

/* What is left of --timeout. */
static struct executor_wait_options time_left(const struct invocation *run, int64_t started_ns)
{
    int64_t ms = wait_timeout_ms(run);
    if (ms != EXECUTOR_FOREVER)
        ms = MAX(ms - (clock_now_ns() - started_ns) / MILLISECOND, 0);
    return (struct executor_wait_options){.timeout_ms = ms};
}

/* Returns once the task has ended. Unless it succeeded, its result tells of the last attempt. */
static enum executor_code follow_attempts(const struct invocation *run, int64_t id,
                                          int64_t started_ns)
{
    for (int64_t reported = 0;;) {
        struct executor_wait_options wait = time_left(run, started_ns);
        struct executor_bytes reply;
        enum executor_code code = executor_await(run->client, id, reported, &wait, &reply);
        if (code)
            return code;
        json_t *task = parse_reply(&reply);
        int64_t failed = number_field(task, "failed_attempts");
        if (failed > reported && (is_unfinished(task) || is_in_state(task, "succeeded")))
            report_failed_attempt(id, task);
        bool goes_on = failed > reported && is_unfinished(task);
        json_decref(task);
        if (!goes_on)
            return EXECUTOR_OK;
        reported = failed;
    }
}

static void print_result(const struct invocation *run, struct executor_bytes *result)
{
    bool one_of_many = !given(run, OPTION_WAIT) && run->arguments.count > 1;
    (one_of_many ? print_bytes_as_line : print_bytes)((struct slice){result->data, result->size});
    executor_bytes_free(result);
}

static int wait_for_task(const struct invocation *run, int64_t id)
{
    int64_t started_ns = clock_now_ns();
    enum executor_code code = follow_attempts(run, id, started_ns);
    struct executor_wait_options wait = time_left(run, started_ns);
    struct executor_bytes result;
    code = code ?: executor_result(run->client, id, &wait, &result);
    if (!code)
        print_result(run, &result);
    return report_task_code(id, code);
}

/* A full executor that discards still gives an id, so only the task's state tells. */
static int print_id(const struct invocation *run, int64_t id)
{
    printf("%" PRId64 "\n", id);
    fflush(stdout);
    struct executor_bytes reply;
    json_t *task = executor_task(run->client, id, &reply) ? NULL : parse_reply(&reply);
    bool discarded = is_in_state(task, "discarded");
    json_decref(task);
    if (discarded)
        report("task %" PRId64 ": DISCARDED executor %s is full", id, word_at(run, 0));
    return discarded ? EXIT_BUSY : 0;
}

int command_submit(const struct invocation *run)
{
    if (given(run, OPTION_LINES))
        return submit_lines(run);
    if (given(run, OPTION_JSON))
        return report_usage("submit takes --json only with --lines");
    struct executor_submit_options options = submit_options(run);
    struct buffer payload = {0};
    int64_t id = 0;
    int status = read_payload(run, &payload);
    if (!status)
        status = report_code(executor_submit(run->client, word_at(run, 0), payload.data,
                                             payload.size, &options, &id));
    buffer_free(&payload);
    return status ?: given(run, OPTION_WAIT) ? wait_for_task(run, id) : print_id(run, id);
}

int command_call(const struct invocation *run)
{
    struct executor_submit_options options = submit_options(run);
    options.timeout_ms = wait_timeout_ms(run);
    if (options.timeout_ms == 0)
        return report_usage("call has to wait; to go on at once, use submit");
    struct buffer payload = {0};
    struct executor_bytes result = {0};
    int status = read_payload(run, &payload);
    if (!status)
        status = report_code(executor_call(run->client, word_at(run, 0), payload.data, payload.size,
                                           &options, &result));
    if (!status)
        print_bytes((struct slice){result.data, result.size});
    executor_bytes_free(&result);
    buffer_free(&payload);
    return status;
}

int command_result(const struct invocation *run)
{
    return for_each_id(run, wait_for_task);
}
