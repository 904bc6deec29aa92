/* One line on stderr for each call, from any thread. Control characters in the message are
 * escaped, so users' text can be passed as it is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/macros.h"

/* The numbers are syslog's. */
enum log_level {
    LEVEL_ERROR = 3,
    LEVEL_WARNING = 4,
    LEVEL_INFO = 6,
};

/* Before any thread starts. If stderr is the journal, lines get a priority instead of a time. */
void log_set_up(bool as_json);
void log_message(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

#define log_info(...) log_message(LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_message(LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_message(LEVEL_ERROR, __VA_ARGS__)

/* An error for each line of a config's mistakes. Plain text has nothing before FILE:LINE:COLUMN,
 * where editors look for it. */
void log_mistakes(const char *lines);

/* Keeps a recurring event from flooding the log. Zeroed to start; for one thread at a time. */
struct log_limit {
    int64_t window_end_ns;
    unsigned written;
    unsigned long skipped;
};

/* A warning, unless `limit` has had its share of them in the last ten seconds. */
void log_limited(struct log_limit *limit, const char *format, ...) PRINTF_LIKE(2);
