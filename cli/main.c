/* executorctl: finds the subcommand, checks its arguments and runs it. */
#include <errno.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/complete.h"
#include "cli/report.h"
#include "common/spelling.h"
#include "common/version.h"

static int print_overview(void)
{
    puts("usage: executorctl [OPTIONS] COMMAND [ARGUMENTS]");
    for (const struct command *command = commands; command->name; command++) {
        if (command->group)
            printf("\n%s:\n", command->group);
        printf("  %-10s%-23s%s\n", command->name, command->usage, command->summary);
    }
    puts("\nOptions of every command:");
    options_print_help(GLOBAL_OPTIONS);
    puts("\nWithout -s or -c, the socket is $EXECUTORD_SOCKET, or the user's default, or the\n"
         "system's. A TIME has a unit: 500ms, 30s, 1h30m.\n"
         "Exit status: 0 done, 1 failed, 2 usage, 69 no daemon, 75 busy.\n"
         "'executorctl COMMAND --help' says more about a command.");
    return 0;
}

static int print_help(const struct command *command)
{
    printf("usage: executorctl %s [OPTIONS] %s\n       %s\n\n%s\nOptions:\n", command->name,
           command->usage, command->summary, command->details);
    options_print_help((command->options | GLOBAL_OPTIONS) & ~TAKES(VERSION));
    return 0;
}

/* Reports it if there is none. */
static const struct command *find_command(const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct command *command = commands; command->name; command++) {
        if (spelling_matches(name, command->name) ||
            (command->alias && spelling_matches(name, command->alias)))
            return command;
        suggestion_offer(&suggestion, command->name);
    }
    if (suggestion.best)
        report("unknown command '%s'; did you mean %s?", name, suggestion.best);
    else
        report("unknown command '%s'; 'executorctl --help' lists them", name);
    return NULL;
}

static int run_command(const struct command *command, struct invocation *run)
{
    const char *stray = options_outside(&run->arguments, command->options | GLOBAL_OPTIONS);
    if (stray)
        return report_usage("%s does not take --%s; see 'executorctl %s --help'", command->name,
                            stray, command->name);
    size_t count = run->arguments.count;
    if (count < command->fewest_words || count > command->most_words)
        return report_usage("too %s arguments; usage: executorctl %s %s",
                            count > command->most_words ? "many" : "few", command->name,
                            command->usage);
    int status = invocation_open(run) ?: command->run(run);
    executor_client_free(run->client);
    return status;
}

static const char *take_word(struct arguments *arguments)
{
    if (arguments->count == 0)
        return NULL;
    arguments->count--;
    return *arguments->words++;
}

static int dispatch(struct invocation *run)
{
    if (given(run, OPTION_VERSION)) {
        puts("executorctl " EXECUTORD_VERSION);
        return 0;
    }
    const char *name = take_word(&run->arguments);
    bool wants_help = given(run, OPTION_HELP);
    if (name && strcmp(name, "help") == 0) {
        wants_help = true;
        name = take_word(&run->arguments);
    }
    if (!name)
        return wants_help ? print_overview()
                          : report_usage("name a command; 'executorctl --help' lists them");
    const struct command *command = find_command(name);
    if (!command)
        return EXIT_USAGE;
    return wants_help ? print_help(command) : run_command(command, run);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], COMPLETE_WORD) == 0)
        return complete(argc - 1, argv + 1);
    struct invocation run = {0};
    int status = options_parse(argc, argv, &run.arguments) ?: dispatch(&run);
    int error = fflush(stdout) == 0 ? 0 : errno;
    if (ferror(stdout)) {
        report("cannot write to standard output%s%s", error ? ": " : "",
               error ? strerror(error) : "");
        return exit_status_worse(status, EXIT_FAILED);
    }
    return status;
}
