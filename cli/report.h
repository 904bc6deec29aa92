/* Messages on standard error, and exit statuses. Messages are escaped, so they may quote anyone. */
#pragma once

#include "client/executor.h"
#include "common/buffer.h"

enum exit_status {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_NO_DAEMON = 69,
    EXIT_BUSY = 75,
};

void report(const char *format, ...) PRINTF_LIKE(1);

/* These return the exit status for what they report. */
int report_usage(const char *format, ...) PRINTF_LIKE(1);
/* The library's last error, unless `code` is EXECUTOR_OK. */
int report_code(enum executor_code code);
int report_task_code(int64_t id, enum executor_code code);
/* The library's last error, which lists the mistakes in a config. */
int report_config_mistakes(void);

int exit_status_of(enum executor_code code);
/* The status of a command that did two things. */
int exit_status_worse(int a, int b);

/* Asks on the terminal. Returns 0 for yes; otherwise an exit status, with the reason reported. */
int confirm(const char *question);
