/* The subcommands that give access to the console and the JSON API. */
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/report.h"

int command_console(const struct invocation *run)
{
    int status = send_and_print(run, WORDS("CONSOLE").items, 1);
    if (!status && isatty(STDOUT_FILENO))
        fputs("Open this link in a browser. It works once, within ten minutes.\n", stderr);
    return status;
}

int command_token(const struct invocation *run)
{
    const char *word = word_at(run, 0);
    if (word && strcmp(word, "rotate") != 0)
        return report_usage("token takes the word rotate or nothing, not '%s'", word);
    struct words request = WORDS("TOKEN", word);
    return send_and_print(run, request.items, words_count(&request));
}
