/* mk/fuzz.mk links these in place of the calls through which a request could start a handler, write
 * a file or put another config in force. */
#include "daemon/handlers/runner.h"
#include "daemon/registry/registry.h"
#include "daemon/server/reloader.h"

void echo(struct runner *runner, struct attempt *attempt) __asm__("__wrap_runner_run");
void start_nothing(struct runner *runner) __asm__("__wrap_runner_refresh");
void skip_backup(struct registry *registry, struct request *request,
                 const char *path) __asm__("__wrap_registry_backup");
void skip_reload(struct reloader *reloader, struct request *request) __asm__("__wrap_reloader_ask");
const char *config_path(const struct reloader *reloader) __asm__("__wrap_reloader_path");

/* The payload's first letter chooses: f fails, r asks for a retry, and w works until stopped. */
void echo(UNUSED struct runner *runner, struct attempt *attempt)
{
    char letter = attempt->payload.size ? attempt->payload.data[0] : '\0';
    while (letter == 'w' && attempt->stop == STOP_NONE)
        poll(NULL, 0, 1);
    enum verdict verdict = letter == 'f'   ? VERDICT_FAILED
                           : letter == 'r' ? VERDICT_RETRY
                           : letter == 'w' ? VERDICT_STOPPED
                                           : VERDICT_SUCCEEDED;
    attempt_end(attempt, verdict, blob_new(attempt->payload.data, attempt->payload.size));
}

void start_nothing(UNUSED struct runner *runner)
{
}

void skip_backup(UNUSED struct registry *registry, struct request *request, UNUSED const char *path)
{
    answer_word(request, "OK");
}

void skip_reload(UNUSED struct reloader *reloader, struct request *request)
{
    answer_word(request, "OK");
}

const char *config_path(UNUSED const struct reloader *reloader)
{
    return "/fuzz/executord.yaml";
}
