#include "daemon/config/problems.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/text.h"
#include "daemon/config/lookalikes.h"
#include "daemon/config/names.h"

#define MOST_LISTED 1000
#define LONGEST_PROBLEM 1024

struct problem {
    struct position at;
    char *text;
    struct problem *prev, *next;
};

void problems_add(struct problems *problems, struct position at, const char *format, ...)
{
    char text[LONGEST_PROBLEM];
    int size = snprintf(text, sizeof text, ":%u:%u: ", at.line, at.column);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + size, sizeof text - size, format, arguments);
    va_end(arguments);
    if (names_get(problems->seen, text) || ++problems->count > MOST_LISTED)
        return;
    struct problem *problem = NEW(struct problem);
    *problem = (struct problem){.at = at, .text = must(strdup(text))};
    names_put(&problems->seen, text, problem);
    DL_APPEND(problems->listed, problem);
}

static int compare_positions(const struct problem *a, const struct problem *b)
{
    if (a->at.line != b->at.line)
        return a->at.line < b->at.line ? -1 : 1;
    return (a->at.column > b->at.column) - (a->at.column < b->at.column);
}

static void write_line(struct buffer *out, const char *path, const char *text)
{
    text_append_printable(out, slice_of(path));
    text_append_printable(out, slice_of(text));
    const char *lookalike = lookalike_in(slice_of(text));
    if (lookalike)
        buffer_printf(out, " (%s)", lookalike);
    buffer_append_string(out, "\n");
}

void problems_finish(struct problems *problems, const char *path, struct buffer *out)
{
    struct problem *problem, *next;
    DL_SORT(problems->listed, compare_positions);
    DL_FOREACH_SAFE(problems->listed, problem, next) {
        write_line(out, path, problem->text);
        free(problem->text);
        free(problem);
    }
    if (problems->count > MOST_LISTED)
        write_line(out, path, ": there are more mistakes; fix these first");
    names_free(problems->seen, NULL);
    *problems = (struct problems){0};
}
