#include "daemon/server/arguments.h"

#include <strings.h>

#include "common/clock.h"
#include "common/resp.h"
#include "daemon/base/memory.h"

/* Short enough to catch a date that is given for a duration. */
#define LONGEST_DURATION_MS (HOUR / MILLISECOND * 24 * 3653)

bool word_is(struct slice word, const char *keyword)
{
    return word.size == strlen(keyword) && strncasecmp(word.data, keyword, word.size) == 0;
}

void arguments_refuse(struct arguments *arguments, const char *code, const char *format, ...)
{
    if (arguments->code)
        return;
    va_list list;
    va_start(list, format);
    arguments->mistake = format_list(format, list);
    va_end(list);
    arguments->code = code;
    arguments->next = arguments->end;
}

bool arguments_remain(const struct arguments *arguments)
{
    return arguments->next < arguments->end;
}

bool take_keyword(struct arguments *arguments, const char *keyword)
{
    bool found = arguments_remain(arguments) && word_is(*arguments->next, keyword);
    arguments->next += found;
    return found;
}

bool take_option(struct arguments *arguments, const char *keyword)
{
    if (!take_keyword(arguments, keyword))
        return false;
    for (size_t i = 0; i < MOST_OPTIONS; i++) {
        if (!arguments->options[i]) {
            arguments->options[i] = keyword;
            break;
        }
        if (strcmp(arguments->options[i], keyword) == 0)
            arguments_refuse(arguments, "ERR", "%s is given twice", keyword);
    }
    return true;
}

struct slice take_word(struct arguments *arguments, const char *what)
{
    if (arguments_remain(arguments))
        return *arguments->next++;
    arguments_refuse(arguments, "ERR", "%s is missing; use %s", what, arguments->usage);
    return slice_of("");
}

int64_t take_number(struct arguments *arguments, const char *what, int64_t least, int64_t most)
{
    struct slice word = take_word(arguments, what);
    int64_t number;
    if (resp_parse_integer(word, &number) && number >= least && number <= most)
        return number;
    arguments_refuse(arguments, "ERR", "%s must be a whole number from %jd to %jd, not '%.*s'",
                     what, (intmax_t)least, (intmax_t)most, QUOTED(word));
    return least;
}

struct slice take_executor(struct arguments *arguments)
{
    return take_word(arguments, "the executor's name");
}

uint64_t take_id(struct arguments *arguments)
{
    return (uint64_t)take_number(arguments, "a task's id", 0, INT64_MAX);
}

int64_t take_duration_ms(struct arguments *arguments, const char *what)
{
    struct slice word = take_word(arguments, what);
    int64_t ms;
    if (resp_parse_integer(word, &ms) && ms >= 0 && ms <= LONGEST_DURATION_MS)
        return ms;
    arguments_refuse(arguments, "ERR",
                     "%s takes whole milliseconds from now, up to 10 years, not '%.*s'", what,
                     QUOTED(word));
    return 0;
}

int64_t take_timeout(struct arguments *arguments)
{
    if (!arguments_remain(arguments) || word_is(*arguments->next, "PARENT"))
        return NEVER;
    int64_t ms = take_number(arguments, "the timeout in milliseconds", 0, INT64_MAX);
    if (ms > LONGEST_DURATION_MS)
        return NEVER;
    return ms ? clock_now_ns() + ms * MILLISECOND : 0;
}

char *take_string(struct arguments *arguments, const char *what)
{
    struct slice word = take_word(arguments, what);
    if (memchr(word.data, '\0', word.size))
        arguments_refuse(arguments, "ERR", "%s cannot contain a NUL byte", what);
    return must(strndup(word.data, arguments->code ? 0 : word.size));
}

bool arguments_end(struct arguments *arguments)
{
    if (arguments_remain(arguments))
        arguments_refuse(arguments, "ERR", "unexpected '%.*s'; use %s", QUOTED(*arguments->next),
                         arguments->usage);
    if (!arguments->code)
        return true;
    answer_error(arguments->request, arguments->code, "%s", arguments->mistake);
    free(arguments->mistake);
    return false;
}
