/* The command line: every option, declared once, and what was typed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum option_id {
    OPTION_WAIT,
    OPTION_LINES,
    OPTION_DURABLE,
    OPTION_PRIORITY,
    OPTION_DELAY,
    OPTION_DEADLINE,
    OPTION_UNIQUE,
    OPTION_KEY,
    OPTION_EXECUTOR,
    OPTION_STATE,
    OPTION_LIMIT,
    OPTION_AFTER,
    OPTION_ALL,
    OPTION_NOW,
    OPTION_FOR,
    OPTION_CANARY,
    OPTION_FORCE,
    OPTION_DRY_RUN,
    OPTION_STEP,
    OPTION_BUDGET,
    OPTION_CAPACITY,
    OPTION_FLEET,
    OPTION_YES,
    OPTION_JSON,
    OPTION_SOCKET,
    OPTION_CONFIG,
    OPTION_TIMEOUT,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_IDS
};

enum option_kind {
    FLAG,
    TEXT,
    INTEGER,
    DURATION,
    POSITIVE_DURATION,
};

struct option_spec {
    const char *name;
    char letter;
    enum option_kind kind;
    const char *placeholder;
    const char *help;
};

extern const struct option_spec option_specs[OPTION_IDS];

/* Sets of options are bit masks. */
#define TAKES(name) (1u << OPTION_##name)
#define GLOBAL_OPTIONS                                                                             \
    (TAKES(SOCKET) | TAKES(CONFIG) | TAKES(TIMEOUT) | TAKES(HELP) | TAKES(VERSION))

/* The strings are those of argv. */
struct arguments {
    char **words; /* all that is not an option */
    size_t count;
    const char *text[OPTION_IDS]; /* NULL if not given, and "" for a flag */
    int64_t number[OPTION_IDS];   /* durations are in milliseconds */
};

/* Options may come before, between or after the words, which are moved to the front of argv.
 * Returns an exit status, and has reported why if that is not 0. */
int options_parse(int argc, char **argv, struct arguments *arguments);

/* The long name of an option that was given but is not in the set, or NULL. */
const char *options_outside(const struct arguments *arguments, unsigned allowed);
void options_print_help(unsigned options);

/* Returns an exit status, like options_parse(). */
int parse_task_id(const char *text, int64_t *id);
