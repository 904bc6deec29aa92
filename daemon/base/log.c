#include "daemon/base/log.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "daemon/base/memory.h"

#define LONGEST_MESSAGE 4096
#define LIMIT_WINDOW (10 * SECOND)
#define LIMIT_LINES 10

static const char *const level_names[] = {
    [LEVEL_ERROR] = "error",
    [LEVEL_WARNING] = "warning",
    [LEVEL_INFO] = "info",
};

static bool in_json, to_journal;

/* The variable alone proves nothing: it is inherited by programs whose stderr goes elsewhere. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat file;
    if (!stream || fstat(STDERR_FILENO, &file) < 0)
        return false;
    char identity[48];
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    return strcmp(stream, identity) == 0;
}

void log_set_up(bool as_json)
{
    in_json = as_json;
    to_journal = stderr_is_journal();
}

static void append_time(struct buffer *out)
{
    char stamp[32];
    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&seconds, &(struct tm){0}));
    buffer_printf(out, "%s.%03dZ", stamp, (int)(now_ms % 1000));
}

/* `time` may be NULL. */
static void append_json(struct buffer *line, const char *time, enum log_level level,
                        const char *message)
{
    json_t *record = must(
        json_pack("{ss* ss ss}", "time", time, "level", level_names[level], "message", message));
    char *text = must(json_dumps(record, JSON_COMPACT));
    buffer_append_string(line, text);
    free(text);
    json_decref(record);
}

static void write_printable(enum log_level level, const char *message)
{
    struct buffer line = {0}, time = {0};
    if (to_journal)
        buffer_printf(&line, "<%d>", level);
    else
        append_time(&time);
    if (in_json)
        append_json(&line, to_journal ? NULL : buffer_string(&time), level, message);
    else if (to_journal)
        buffer_append_string(&line, message);
    else
        buffer_printf(&line, "%s %s: %s", buffer_string(&time), level_names[level], message);
    buffer_append_string(&line, "\n");
    fputs(buffer_string(&line), stderr);
    buffer_free(&line);
    buffer_free(&time);
}

static void write_line(enum log_level level, unsigned long skipped, const char *format,
                       va_list arguments)
{
    char raw[LONGEST_MESSAGE];
    vsnprintf(raw, sizeof raw, format, arguments);
    struct buffer message = {0};
    text_append_printable(&message, slice_of(raw));
    if (skipped)
        buffer_printf(&message, " (%lu more like this were not logged)", skipped);
    write_printable(level, buffer_string(&message));
    buffer_free(&message);
}

void log_message(enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(level, 0, format, arguments);
    va_end(arguments);
}

void log_mistakes(const char *lines)
{
    if (!in_json && !to_journal) {
        fputs(lines, stderr);
        return;
    }
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        log_error("%.*s", (int)(end - lines), lines);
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
    write_line(LEVEL_WARNING, limit->skipped, format, arguments);
    va_end(arguments);
    limit->written++;
    limit->skipped = 0;
}
