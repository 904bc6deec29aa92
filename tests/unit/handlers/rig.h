/* A real supervisor and one handler in a scratch folder. The tests run from the top folder. */
#pragma once

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#include "daemon/handlers/handler.h"

#define LIST(...) ((char *[]){__VA_ARGS__, NULL})
#define NO_STRINGS ((char *[]){NULL})
#define SHELL(script) LIST("sh", "-c", script)
#define PATIENCE (30 * SECOND)

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)
/* For a test that calls rig_start() itself, or has a child do so. */
#define BARE_TEST(test) cmocka_unit_test_setup_teardown(test, rig_set_up_bare, rig_tear_down)

/* The scratch folder is the working folder during a test. */
struct rig {
    char *top, *build, *folder;
    struct supervisor *supervisor;
    struct handlers *handlers;
    struct handler_config config;
    struct handler_options options;
    struct handler *handler;
    struct runner *runner;
    struct attempt last;
    int saved_stderr;
};

extern struct rig rig;

int rig_set_up_bare(void **state);
int rig_set_up(void **state);
int rig_tear_down(void **state);
/* The daemon's start and stop, on state/db. */
void rig_start(void);
void rig_stop(void);

/* Puts rig.config and rig.options in force. Returns what handler_update() does. */
bool rig_apply(void);
void use_process(enum handler_kind kind, char **argv);

struct attempt attempt_of(const char *payload);
/* Each returns the attempt once it has run, and keeps it until the next. */
const struct attempt *run_attempt(struct attempt attempt);
const struct attempt *run(const char *payload);
const struct attempt *run_within(const char *payload, int64_t timeout_ns);

/* An attempt on a thread of its own, with the rig's runner or else a new one. */
struct job {
    pthread_t thread;
    struct runner *runner;
    struct attempt attempt;
};

void job_start(struct job *job, struct attempt attempt, struct runner *runner);
const struct attempt *job_finish(struct job *job);

void assert_ends(const struct attempt *attempt, enum verdict verdict, const char *output);
void assert_mentions(const struct attempt *attempt, enum verdict verdict, const char *part);
/* Runs three megabytes of every ASCII byte through the handler, and expects upper case. */
void assert_upper_cases_large_payload(void);

/* These return memory that lasts until the test ends. */
char *text_of(const char *format, ...) PRINTF_LIKE(1);
const char *file_text(const char *path);
/* Sends the log to the file "log" until the test ends. */
void capture_log(void);

void write_file(const char *path, struct slice content);
void await_file(const char *path);
void await_text(const char *path, const char *part);
/* Waits for a line with a pid in the file. */
pid_t await_pid(const char *path);
bool is_alive(pid_t pid);
void await_death(pid_t pid);
