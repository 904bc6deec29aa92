/* The subcommands that change tasks: cancel, retry and purge. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/report.h"
#include "daemon/base/memory.h"

static int tell(int64_t id, enum executor_code code, const char *done)
{
    if (!code)
        printf("%s task %" PRId64 "\n", done, id);
    return report_task_code(id, code);
}

static int cancel_task(const struct invocation *run, int64_t id)
{
    return tell(id, executor_cancel(run->client, id), "cancelled");
}

int command_cancel(const struct invocation *run)
{
    return for_each_id(run, cancel_task);
}

static enum executor_code send_request(const struct invocation *run, struct words *request,
                                       struct executor_bytes *reply)
{
    if (given(run, OPTION_NOW))
        words_add(request, "NOW");
    return executor_request(run->client, request->items, NULL, words_count(request),
                            slow_answer_timeout_ms(run), reply);
}

static int change_task(const struct invocation *run, const char *command, int64_t id,
                       const char *done)
{
    struct words request = WORDS(command);
    words_add_number(&request, id);
    return tell(id, send_request(run, &request, NULL), done);
}

static int confirm_bulk(const struct invocation *run, const char *verb, const char *state)
{
    const char *executor = run->arguments.text[OPTION_EXECUTOR];
    char *question = format_string("%s all %s tasks of %s%s?", verb, state,
                                   executor ? "executor " : "every executor", executor ?: "");
    int status = given(run, OPTION_YES) ? 0 : confirm(question);
    free(question);
    return status;
}

static int change_all(const struct invocation *run, struct words *request, const char *done)
{
    words_add_pair(request, "EXECUTOR", run->arguments.text[OPTION_EXECUTOR]);
    struct executor_bytes reply;
    enum executor_code code = send_request(run, request, &reply);
    if (code)
        return report_code(code);
    int64_t count = strtoll(reply.data, NULL, 10);
    printf("%s %" PRId64 " task%s\n", done, count, count == 1 ? "" : "s");
    executor_bytes_free(&reply);
    return 0;
}

static bool selects_in_bulk(const struct invocation *run)
{
    return given(run, OPTION_ALL) || given(run, OPTION_EXECUTOR) || given(run, OPTION_STATE);
}

static int retry_task(const struct invocation *run, int64_t id)
{
    return change_task(run, "RETRY", id, "queued");
}

int command_retry(const struct invocation *run)
{
    bool has_ids = run->arguments.count > 0;
    if (has_ids == selects_in_bulk(run))
        return report_usage("retry takes either ids, or --all [--executor NAME]");
    if (has_ids)
        return for_each_id(run, retry_task);
    const char *which = given(run, OPTION_NOW) ? "failed and backing-off" : "failed";
    return confirm_bulk(run, "Retry", which) ?: change_all(run, &WORDS("RETRY", "ALL"), "queued");
}

static int purge_task(const struct invocation *run, int64_t id)
{
    return change_task(run, "PURGE", id, "purged");
}

int command_purge(const struct invocation *run)
{
    const char *state = run->arguments.text[OPTION_STATE];
    bool has_ids = run->arguments.count > 0;
    if (has_ids ? selects_in_bulk(run) : !state)
        return report_usage("purge takes either ids, or --state STATE [--executor NAME]");
    if (has_ids)
        return for_each_id(run, purge_task);
    return confirm_bulk(run, "Delete", state)
               ?: change_all(run, &WORDS("PURGE", "ALL", "STATE", state), "purged");
}
