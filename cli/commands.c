#include "cli/commands.h"

#define ANY SIZE_MAX
#define TASK_OPTIONS                                                                               \
    (TAKES(DURABLE) | TAKES(PRIORITY) | TAKES(DELAY) | TAKES(DEADLINE) | TAKES(UNIQUE) | TAKES(KEY))
#define BULK_OPTIONS (TAKES(ALL) | TAKES(EXECUTOR) | TAKES(YES))
#define STATES                                                                                     \
    "The states are delayed, queued, running, succeeded, failed, discarded, expired\n"             \
    "and cancelled.\n"

const struct command commands[] = {
    {"submit", .group = "Run tasks", "NAME [PAYLOAD]", 1, 2,
     TASK_OPTIONS | TAKES(WAIT) | TAKES(LINES) | TAKES(JSON), command_submit,
     "submit a task and print its id",
     "Without PAYLOAD, reads it from standard input. A durable task is on disk once its\n"
     "id is printed. --wait also reports each failed attempt as it happens.\n"
     "With --lines, ids or results are printed in the order of the lines, and --json\n"
     "prints an object for each line.\n\n"
     "  executorctl submit charges 'order 17' --unique order-17\n"
     "  find . -name '*.png' | executorctl submit thumbnails --lines --wait\n"},
    {"call", .usage = "NAME [PAYLOAD]", 1, 2, TASK_OPTIONS, command_call,
     "run a task and print its result",
     "Without PAYLOAD, reads it from standard input. Interrupting the call cancels a task\n"
     "that is not durable and has not started.\n"},
    {"result", .usage = "ID...", 1, ANY, 0, command_result,
     "wait for tasks and print their results",
     "Reports each failed attempt as it happens. --timeout 0 does not wait.\n"},

    {"status", .group = "Look", "[NAME]", 0, 1, TAKES(FLEET) | TAKES(JSON), command_status,
     "show every executor, or all about one",
     "Also says if the config file on disk is not in force, and why.\n"},
    {"doctor", .usage = "[NAME]", 0, 1, TAKES(JSON), command_doctor,
     "say why a pool is backed up, and what to change",
     "Each finding has its evidence and a command to run. Also estimates when the\n"
     "waiting tasks will clear. Changes nothing.\n"},
    {"running", .usage = "[NAME]", 0, 1, TAKES(JSON), command_running,
     "list the busy threads, longest first",
     "An embedded executor's threads are as of its services' last reports.\n"},
    {"top", .usage = "", 0, 0, 0, command_top, "watch every executor, live",
     "Up and down choose the executor whose charts are shown, and q quits. Without a\n"
     "terminal, prints the status once.\n"},
    {"tasks", .usage = "[NAME]", 0, 1,
     TAKES(EXECUTOR) | TAKES(STATE) | TAKES(LIMIT) | TAKES(AFTER) | TAKES(ALL) | TAKES(JSON),
     command_tasks, "list tasks, a page at a time",
     STATES "\n  executorctl tasks charges --state failed\n"},
    {"show", "task", .usage = "ID", 1, 1, TAKES(JSON), command_show,
     "show a task's state, attempts and last error", "Times are local.\n"},
    {"payload", .usage = "ID", 1, 1, 0, command_payload, "print a task's payload",
     "Success drops the payload, and so does the end of a task that is not durable.\n"},
    {"ping", .usage = "", 0, 0, 0, command_ping, "check that the daemon answers",
     "Prints PONG, or exits with 69.\n"},

    {"cancel", .group = "Change tasks", "ID...", 1, ANY, 0, command_cancel, "cancel tasks",
     "A running attempt is stopped. Cancelling a failed task frees its key.\n"},
    {"retry", .usage = "ID... | --all", 0, ANY, BULK_OPTIONS | TAKES(NOW), command_retry,
     "run failed tasks again",
     "--all asks first.\n\n  executorctl retry --all --executor charges --now\n"},
    {"purge", .usage = "ID... | --state STATE", 0, ANY, BULK_OPTIONS | TAKES(STATE), command_purge,
     "delete tasks that are not running",
     "This cannot be undone, so --state asks first.\n" STATES
     "\n  executorctl purge --state failed --executor charges\n"},

    {"tune", .group = "Change settings", "NAME KEY=VALUE...", 1, ANY, TAKES(CANARY) | TAKES(FORCE),
     command_tune, "override pool settings",
     "An override is stored, and lasts until reset or until the file changes that key.\n"
     "Prints OK, or HELD if the resize has to wait for the cooldown.\n\n"
     "  executorctl tune charges max=32 retry.attempts=5\n"
     "  executorctl tune search-fanout core=4N --canary 25%\n"},
    {"reset", .usage = "NAME", 1, 1, TAKES(FORCE), command_reset, "go back to the file's settings",
     "Ends the executor's overrides, rollback and canary.\n"},
    {"promote", .usage = "NAME", 1, 1, TAKES(FORCE), command_promote,
     "give every instance the canary's settings",
     "'executorctl status NAME' compares them first.\n"},
    {"rollback", .usage = "[REVISION|NAME]", 0, 1, TAKES(EXECUTOR), command_rollback,
     "return to earlier pool settings",
     "Without REVISION, withdraws a canary or else undoes the latest change, and goes\n"
     "further back each time. It takes effect at once and never edits the file.\n"},
    {"history", .usage = "[NAME]", 0, 1, TAKES(LIMIT) | TAKES(JSON), command_history,
     "list who changed what, and when", "The newest change comes last; in JSON, first.\n"},
    {"diff", .usage = "FILE", 1, 1, TAKES(JSON), command_diff, "show what a config would change",
     "Reads FILE as if it were saved in the config's place. Changes nothing.\n"},
    {"apply", .usage = "FILE", 1, 1, TAKES(FORCE) | TAKES(DRY_RUN), command_apply,
     "publish a config's pool settings",
     "They become overrides, on every host that shares the database. Handlers and all\n"
     "other keys still come only from each host's own file. A pool setting that FILE\n"
     "leaves out returns to its default.\n"},

    {"pause", .group = "Operate", "NAME", 1, 1, TAKES(FOR), command_pause,
     "stop an executor from starting tasks",
     "Running tasks finish, and new ones are still accepted. A pause outlasts a restart.\n\n"
     "  executorctl pause charges --for 30m\n"},
    {"resume", .usage = "NAME", 1, 1, 0, command_resume, "end a pause",
     "The tasks that waited start at once.\n"},
    {"limit", .usage = "RESOURCE N|reset", 2, 2, TAKES(FOR), command_limit,
     "override a resource's limit",
     "Applies to every executor that uses the resource. 0 pauses them, and reset goes\n"
     "back to the config's limit.\n\n  executorctl limit orders-db 2 --for 1h\n"},
    {"drain", .usage = "NAME", 1, 1, 0, command_drain,
     "wait until an executor has no unfinished task",
     "Changes nothing: new tasks are still accepted, and a pause stays.\n"},
    {"restart", .usage = "NAME", 1, 1, 0, command_restart, "replace an executor's workers",
     "Each worker finishes its current task first.\n"},
    {"load", .usage = "NAME [PAYLOAD]", 1, 2,
     TAKES(STEP) | TAKES(BUDGET) | TAKES(CAPACITY) | TAKES(YES) | TAKES(JSON), command_load,
     "find where an executor stops keeping up",
     "Submits real tasks at 50, 80, 100 and 120% of the estimated capacity, so it asks\n"
     "first. Without PAYLOAD they are empty. Those still waiting after a step are cancelled.\n\n"
     "  executorctl load thumbnails sample.png --step 30s --budget 500ms\n"},
    {"backup", .usage = "FILE", 1, 1, 0, command_backup, "copy the database while it is in use",
     "The daemon writes FILE, as its own user and with mode 0600. FILE must not exist.\n"},
    {"migrate", .usage = "FILE", 1, 1, 0, command_migrate, "copy a SQLite backlog into PostgreSQL",
     "FILE is the SQLite database, whose daemon must have stopped. The tasks go to the\n"
     "database that the config (-c) names. If that is not empty they get new ids, and\n"
     "each is printed after its old one. After an interruption, run it again.\n"},
    {"reload", .usage = "", 0, 0, 0, command_reload, "load the config file again",
     "If the file has mistakes they are printed, and the old config stays in force.\n"},
    {"console", .usage = "", 0, 0, 0, command_console, "print a login link for the web console",
     "Needs `listen` in the config. The link works once, within ten minutes.\n"},
    {"token", .usage = "[rotate]", 0, 1, 0, command_token, "print the JSON API's token",
     "The token gives an admin's rights, and outlasts restarts. rotate replaces it, and\n"
     "ends the console's sessions.\n"},
    {0},
};
