/* One line on stderr for each call, from any thread. Control characters in the message are
 * escaped, so users' text can be passed as it is. */
#pragma once

#include <stdint.h>

#include "common/macros.h"

void log_message(const char *level, const char *format, ...) PRINTF_LIKE(2);

#define log_info(...) log_message("info", __VA_ARGS__)
#define log_warning(...) log_message("warning", __VA_ARGS__)
#define log_error(...) log_message("error", __VA_ARGS__)

/* Keeps a recurring event from flooding the log. Zeroed to start; for one thread at a time. */
struct log_limit {
    int64_t window_end_ns;
    unsigned written;
    unsigned long skipped;
};

/* A warning, unless `limit` has had its share of them in the last ten seconds. */
void log_limited(struct log_limit *limit, const char *format, ...) PRINTF_LIKE(2);
