#include "cli/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "common/text.h"
#include "daemon/base/memory.h"

static void write_escaped(const char *prefix, const char *text, const char *suffix)
{
    struct buffer line = {0};
    buffer_append_string(&line, prefix);
    text_append_printable(&line, slice_of(text));
    buffer_append_string(&line, suffix);
    fflush(stdout); /* keeps the order where both streams go to one place */
    fputs(buffer_string(&line), stderr);
    buffer_free(&line);
}

static void report_list(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    write_escaped("executorctl: ", text, "\n");
    free(text);
}

void report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_list(format, arguments);
    va_end(arguments);
}

int report_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_list(format, arguments);
    va_end(arguments);
    return EXIT_USAGE;
}

int report_code(enum executor_code code)
{
    if (code)
        report("%s", executor_last_error());
    return exit_status_of(code);
}

int report_task_code(int64_t id, enum executor_code code)
{
    if (code)
        report("task %" PRId64 ": %s", id, executor_last_error());
    return exit_status_of(code);
}

int exit_status_of(enum executor_code code)
{
    switch (code) {
    case EXECUTOR_OK:
        return 0;
    case EXECUTOR_INVALID:
        return EXIT_USAGE;
    case EXECUTOR_BUSY:
    case EXECUTOR_DISCARDED:
        return EXIT_BUSY;
    case EXECUTOR_NO_DAEMON:
    case EXECUTOR_SHUTDOWN:
    case EXECUTOR_OUTCOME_UNKNOWN:
    case EXECUTOR_PROTOCOL:
        return EXIT_NO_DAEMON;
    default:
        return EXIT_FAILED;
    }
}

/* Busy counts least: it tells a script that nothing else went wrong. */
int exit_status_worse(int a, int b)
{
    if (a && b && (a == EXIT_BUSY || b == EXIT_BUSY))
        return MIN(a, b);
    return MAX(a, b);
}

int confirm(const char *question)
{
    if (!isatty(STDIN_FILENO))
        return report_usage("%s There is no terminal to ask on; add --yes to go ahead", question);
    write_escaped("", question, " [y/N] ");
    char answer[64];
    if (fgets(answer, sizeof answer, stdin) &&
        (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0))
        return 0;
    report("nothing was changed");
    return EXIT_FAILED;
}

int report_config_mistakes(void)
{
    static const char separator[] = " | ";
    const char *mistakes = executor_last_error();
    if (strncmp(mistakes, "ERR ", strlen("ERR ")) == 0)
        mistakes += strlen("ERR ");
    for (const char *end; (end = strstr(mistakes, separator));) {
        report("%.*s", (int)(end - mistakes), mistakes);
        mistakes = end + strlen(separator);
    }
    report("%s", mistakes);
    return EXIT_FAILED;
}
