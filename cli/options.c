#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>

#include "cli/report.h"
#include "cli/table.h"
#include "common/clock.h"
#include "common/resp.h"
#include "common/spelling.h"
#include "common/units.h"

#define FIRST_LONG_OPTION 256 /* what getopt_long() returns for id 0: past every letter */
#define WORD 1                /* and for an argument that is no option */

const struct option_spec option_specs[OPTION_IDS] = {
    [OPTION_WAIT] = {"wait", 'w', FLAG, "", "wait for the end, and print the result"},
    [OPTION_LINES] = {"lines", 0, FLAG, "", "submit a task for each line of standard input"},
    [OPTION_DURABLE] = {"durable", 0, FLAG, "", "store the task even if its executor does not"},
    [OPTION_PRIORITY] = {"priority", 0, INTEGER, "N", "higher runs first; needs order: priority"},
    [OPTION_DELAY] = {"delay", 0, DURATION, "TIME", "start no sooner than this"},
    [OPTION_DEADLINE] = {"deadline", 0, POSITIVE_DURATION, "TIME",
                         "expire after this long, waiting or running"},
    [OPTION_UNIQUE] = {"unique", 0, TEXT, "KEY", "if a task has this key, use that one"},
    [OPTION_KEY] = {"key", 0, TEXT, "KEY", "run after the earlier tasks that have this key"},
    [OPTION_EXECUTOR] = {"executor", 'e', TEXT, "NAME", "only this executor"},
    [OPTION_STATE] = {"state", 0, TEXT, "STATE", "only tasks in this state"},
    [OPTION_LIMIT] = {"limit", 'n', INTEGER, "N", "how many to list (100, up to 1000)"},
    [OPTION_AFTER] = {"after", 0, TEXT, "CURSOR", "go on where an earlier page ended"},
    [OPTION_ALL] = {"all", 'a', FLAG, "", "every task that matches"},
    [OPTION_NOW] = {"now", 0, FLAG, "", "also wake tasks that are backing off"},
    [OPTION_FOR] = {"for", 0, POSITIVE_DURATION, "TIME", "undo it after this long"},
    [OPTION_CANARY] = {"canary", 0, TEXT, "WHICH", "only a share (25%) or list of instances"},
    [OPTION_FORCE] = {"force", 'f', FLAG, "", "resize at once, without cooldown or steps"},
    [OPTION_DRY_RUN] = {"dry-run", 0, FLAG, "", "only show what would change"},
    [OPTION_STEP] = {"step", 0, POSITIVE_DURATION, "TIME", "how long each step lasts (10s)"},
    [OPTION_BUDGET] = {"budget", 0, POSITIVE_DURATION, "TIME", "the longest wait to allow (1s)"},
    [OPTION_CAPACITY] = {"capacity", 0, INTEGER, "N", "tasks a second, in place of the estimate"},
    [OPTION_FLEET] = {"fleet", 0, FLAG, "", "list the hosts that share the database"},
    [OPTION_YES] = {"yes", 'y', FLAG, "", "do not ask first"},
    [OPTION_JSON] = {"json", 0, FLAG, "", "print JSON"},
    [OPTION_SOCKET] = {"socket", 's', TEXT, "PATH", "the daemon's socket"},
    [OPTION_CONFIG] = {"config", 'c', TEXT, "FILE", "use the socket that this config names"},
    [OPTION_TIMEOUT] = {"timeout", 't', DURATION, "TIME", "stop waiting after this long"},
    [OPTION_HELP] = {"help", 'h', FLAG, "", "print help"},
    [OPTION_VERSION] = {"version", 'V', FLAG, "", "print the version"},
};

static int read_integer(const struct option_spec *spec, const char *text, int64_t *number)
{
    if (!resp_parse_integer(slice_of(text), number) || *number != (int32_t)*number)
        return report_usage("--%s takes a whole number of 32 bits, not '%s'", spec->name, text);
    return 0;
}

static int read_duration(const struct option_spec *spec, const char *text, int64_t *ms)
{
    int64_t ns = 0;
    if (strcmp(text, "0") != 0 && !units_parse_duration(text, &ns))
        return report_usage("--%s takes a time with a unit, such as 500ms, 30s or 2h, not '%s'",
                            spec->name, text);
    if (ns == 0 && spec->kind == POSITIVE_DURATION)
        return report_usage("--%s must be longer than 0", spec->name);
    *ms = ns / MILLISECOND + (ns % MILLISECOND != 0);
    return 0;
}

static int take_option(struct arguments *arguments, enum option_id id, const char *text)
{
    const struct option_spec *spec = &option_specs[id];
    arguments->text[id] = text ?: "";
    if (spec->kind == FLAG || spec->kind == TEXT)
        return 0;
    return (spec->kind == INTEGER ? read_integer : read_duration)(spec, arguments->text[id],
                                                                  &arguments->number[id]);
}

/* OPTION_IDS if `found`, from getopt_long(), is none of ours. */
static enum option_id id_of(int found)
{
    enum option_id id = 0;
    while (id < OPTION_IDS && found != FIRST_LONG_OPTION + (int)id &&
           (!found || found != option_specs[id].letter))
        id++;
    return id;
}

static int refuse_option(const char *typed)
{
    enum option_id id = id_of(optopt);
    if (id < OPTION_IDS)
        return report_usage("--%s %s value", option_specs[id].name,
                            option_specs[id].kind == FLAG ? "takes no" : "needs a");
    struct suggestion suggestion = {.typed = typed + strspn(typed, "-")};
    for (id = 0; id < OPTION_IDS; id++)
        suggestion_offer(&suggestion, option_specs[id].name);
    if (suggestion.best)
        return report_usage("unknown option '%s'; did you mean --%s?", typed, suggestion.best);
    return report_usage("unknown option '%s'; put -- before a payload that starts with -", typed);
}

static void describe_to_getopt(char *letters, struct option *longs)
{
    letters = stpcpy(letters, "-:"); /* return words in place, and print no errors */
    for (enum option_id id = 0; id < OPTION_IDS; id++) {
        bool has_value = option_specs[id].kind != FLAG;
        longs[id] =
            (struct option){option_specs[id].name, has_value, NULL, FIRST_LONG_OPTION + (int)id};
        if (option_specs[id].letter) {
            *letters++ = option_specs[id].letter;
            letters = stpcpy(letters, has_value ? ":" : "");
        }
    }
}

int options_parse(int argc, char **argv, struct arguments *arguments)
{
    char letters[2 * OPTION_IDS + sizeof "-:"];
    struct option longs[OPTION_IDS + 1] = {0};
    describe_to_getopt(letters, longs);
    *arguments = (struct arguments){.words = argv + 1};
    for (;;) {
        int at = optind, found = getopt_long(argc, argv, letters, longs, NULL), status = 0;
        if (found == -1)
            break;
        if (found == WORD)
            arguments->words[arguments->count++] = optarg;
        else if (id_of(found) < OPTION_IDS)
            status = take_option(arguments, id_of(found), optarg);
        else
            status = refuse_option(argv[at]);
        if (status)
            return status;
    }
    while (optind < argc)
        arguments->words[arguments->count++] = argv[optind++];
    return 0;
}

const char *options_outside(const struct arguments *arguments, unsigned allowed)
{
    for (enum option_id id = 0; id < OPTION_IDS; id++)
        if (arguments->text[id] && !(allowed & 1u << id))
            return option_specs[id].name;
    return NULL;
}

void options_print_help(unsigned options)
{
    struct table table = {.columns = 2};
    for (enum option_id id = 0; id < OPTION_IDS; id++) {
        const struct option_spec *spec = &option_specs[id];
        if (!(options & 1u << id))
            continue;
        char letter[] = {'-', spec->letter, ',', '\0'};
        table_add(&table, "  %-3s --%s %s", spec->letter ? letter : "", spec->name,
                  spec->placeholder);
        table_add(&table, "%s", spec->help);
    }
    table_print(&table);
}

int parse_task_id(const char *text, int64_t *id)
{
    if (!resp_parse_integer(slice_of(text), id) || *id <= 0)
        return report_usage("'%s' is not a task's id, which is a positive number", text);
    return 0;
}
