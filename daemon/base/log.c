#include "daemon/base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/text.h"

#define LONGEST_MESSAGE 4096
#define LIMIT_WINDOW (10 * SECOND)
#define LIMIT_LINES 10

static void write_line(const char *level, unsigned long skipped, const char *format,
                       va_list arguments)
{
    char message[LONGEST_MESSAGE], stamp[32];
    vsnprintf(message, sizeof message, format, arguments);
    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&seconds, &(struct tm){0}));

    struct buffer line = {0};
    buffer_printf(&line, "%s.%03dZ %s: ", stamp, (int)(now_ms % 1000), level);
    text_append_printable(&line, slice_of(message));
    if (skipped)
        buffer_printf(&line, " (%lu more like this were not logged)", skipped);
    buffer_append_string(&line, "\n");
    fputs(buffer_string(&line), stderr);
    buffer_free(&line);
}

void log_message(const char *level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(level, 0, format, arguments);
    va_end(arguments);
}

void log_limited(struct log_limit *limit, const char *format, ...)
{
    int64_t now = clock_now_ns();
    if (now >= limit->window_end_ns) {
        limit->window_end_ns = now + LIMIT_WINDOW;
        limit->written = 0;
    }
    if (limit->written == LIMIT_LINES) {
        limit->skipped++;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    write_line("warning", limit->skipped, format, arguments);
    va_end(arguments);
    limit->written++;
    limit->skipped = 0;
}
