/* The subcommands that act on an executor, a resource or the daemon. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/report.h"
#include "common/clock.h"
#include "daemon/base/memory.h"

#define DRAIN_GRACE_MS 2000 /* for the daemon to say that the time is up */

static int print_ok(enum executor_code code)
{
    if (!code)
        puts("OK");
    return report_code(code);
}

/* A `timeout_ms` of 0 is the client's. */
static int change(const struct invocation *run, struct words *request, int64_t timeout_ms)
{
    if (given(run, OPTION_FOR)) {
        words_add(request, "FOR");
        words_add_number(request, run->arguments.number[OPTION_FOR]);
    }
    return print_ok(executor_request(run->client, request->items, NULL, words_count(request),
                                     timeout_ms, NULL));
}

int command_pause(const struct invocation *run)
{
    return change(run, &WORDS("PAUSE", word_at(run, 0)), 0);
}

int command_resume(const struct invocation *run)
{
    return change(run, &WORDS("RESUME", word_at(run, 0)), 0);
}

int command_restart(const struct invocation *run)
{
    return change(run, &WORDS("RESTART", word_at(run, 0)), 0);
}

int command_limit(const struct invocation *run)
{
    const char *limit = run->arguments.words[1];
    bool resets = strcasecmp(limit, "reset") == 0;
    if (!resets && (!*limit || limit[strspn(limit, "0123456789")]))
        return report_usage("the limit is a whole number or reset, not '%s'", limit);
    if (resets && given(run, OPTION_FOR))
        return report_usage("--for goes with a number, not with reset");
    return change(run, &WORDS("LIMIT", word_at(run, 0), limit), 0);
}

int command_drain(const struct invocation *run)
{
    struct words request = WORDS("DRAIN", word_at(run, 0));
    if (given(run, OPTION_TIMEOUT))
        words_add_number(&request, wait_timeout_ms(run));
    return print_ok(executor_query(run->client, request.items, words_count(&request),
                                   clock_add(wait_timeout_ms(run), DRAIN_GRACE_MS), NULL));
}

int command_backup(const struct invocation *run)
{
    const char *file = run->arguments.words[0];
    char *folder = file[0] == '/' ? NULL : getcwd(NULL, 0);
    if (file[0] != '/' && !folder) {
        report("cannot tell the current folder: %s", strerror(errno));
        return EXIT_FAILED;
    }
    char *path = format_string("%s%s%s", folder ?: "", folder ? "/" : "", file);
    int status = change(run, &WORDS("BACKUP", path), slow_answer_timeout_ms(run));
    free(path);
    free(folder);
    return status;
}

int command_reload(const struct invocation *run)
{
    enum executor_code code = executor_reload(run->client);
    if (code != EXECUTOR_ERR)
        return print_ok(code);
    report_config_mistakes();
    report("the old config stays in force");
    return EXIT_FAILED;
}
