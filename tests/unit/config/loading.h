/* Loading a config from text, as c.yaml in the scratch folder. */
#pragma once

#include "daemon/config/config.h"
#include "tests/unit/common/testing.h"

#define CONFIG_FILE "c.yaml"
/* A file with one executor, x, whose keys begin on line 1, column 17. */
#define ONE(keys) "executors: {x: {" keys "}}\n"

/* Fails the test if the text is refused. The config lasts until the next call. */
const struct config *load(const char *text);
const struct config *load_bytes(struct slice bytes);
/* The first executor of load(). */
const struct executor_config *load_executor(const char *text);
/* Fails the test if the text is accepted. The errors last until the next call. */
const char *errors_of(const char *text);
/* The text has one mistake, whose message holds `part`. */
void assert_refused(const char *text, const char *part);
/* What --print shows, on one line, until the next call. */
const char *printed(const struct config *config);
/* `expected` is the list's strings, each followed by |. */
void assert_list(char *const *list, const char *expected);

/* Runs the tests with a home folder, which the default paths need. */
#define run_config_tests(tests)                                                                    \
    (setenv("HOME", "/home/test", 1), cmocka_run_group_tests(tests, NULL, NULL))
