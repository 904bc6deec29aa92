/* The subcommands. Each gets the words and options that its entry in the table allows, reports its
 * own failures, and returns the exit status. */
#pragma once

#include "cli/invocation.h"

struct command {
    const char *name;
    const char *alias; /* or NULL */
    const char *group; /* starts a new section of the help; or NULL */
    const char *usage; /* the words that it takes */
    size_t fewest_words, most_words;
    unsigned options;
    int (*run)(const struct invocation *run);
    const char *summary;
    const char *details;
};

/* Ends in a zeroed entry. */
extern const struct command commands[];

/* submit.c */
int command_submit(const struct invocation *run);
int command_call(const struct invocation *run);
int command_result(const struct invocation *run);

/* lines.c */
int submit_lines(const struct invocation *run);

/* status.c */
int command_status(const struct invocation *run);

/* doctor.c */
int command_doctor(const struct invocation *run);
int command_running(const struct invocation *run);

/* inspect.c */
int command_tasks(const struct invocation *run);
int command_show(const struct invocation *run);
int command_payload(const struct invocation *run);
int command_ping(const struct invocation *run);

/* top.c */
int command_top(const struct invocation *run);

/* load.c */
int command_load(const struct invocation *run);

/* repair.c */
int command_cancel(const struct invocation *run);
int command_retry(const struct invocation *run);
int command_purge(const struct invocation *run);

/* operate.c */
int command_pause(const struct invocation *run);
int command_resume(const struct invocation *run);
int command_limit(const struct invocation *run);
int command_drain(const struct invocation *run);
int command_restart(const struct invocation *run);
int command_backup(const struct invocation *run);
int command_reload(const struct invocation *run);

/* console.c */
int command_console(const struct invocation *run);
int command_token(const struct invocation *run);

/* tune.c */
int command_tune(const struct invocation *run);
int command_reset(const struct invocation *run);
int command_promote(const struct invocation *run);
int command_rollback(const struct invocation *run);
int command_history(const struct invocation *run);
int command_diff(const struct invocation *run);
int command_apply(const struct invocation *run);

/* migrate.c */
int command_migrate(const struct invocation *run);
