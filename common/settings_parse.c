/* Reading a setting's value from text, and saying what is wrong with it. */
#include "common/settings_value.h"

#include <stdio.h>
#include <strings.h>

#include "common/clock.h"
#include "common/spelling.h"
#include "common/text.h"
#include "common/units.h"

#define LARGEST_FACTOR 10000

static const char *const yes_words[] = {"true", "yes", "on", "y", NULL};
static const char *const no_words[] = {"false", "no", "off", "n", NULL};
static const char *const none_words[] = {"none", "null", "~", "off", "false", "no", NULL};
static const char *const unbounded_words[] = {"unbounded", "unlimited", "infinite", "infinity",
                                              "inf",       ".inf",      NULL};

bool setting_text_is_none(const char *text)
{
    return spelling_find(text, none_words) >= 0;
}

/* Moves past the next character, if it is one of `symbols`, and the spaces around it. */
static bool take(const char **text, const char *symbols)
{
    const char *at = *text + strspn(*text, " ");
    if (!*at || !strchr(symbols, *at))
        return false;
    *text = at + 1 + strspn(at + 1, " ");
    return true;
}

static bool read_factor(const char **text, struct fraction *factor)
{
    return units_read_fraction(text, factor) && factor->times && factor->times <= LARGEST_FACTOR &&
           factor->over <= LARGEST_FACTOR;
}

/* N, 2N, 1.5 * N, N * 2, N / 2 */
static bool read_cpus_term(const char **text, struct setting_value *value)
{
    struct fraction factor = {1, 1}, divisor = {1, 1};
    if (!take(text, "Nn")) {
        if (!read_factor(text, &factor))
            return false;
        take(text, "*xX");
        if (!take(text, "Nn"))
            return false;
    } else if (take(text, "*xX") && !read_factor(text, &factor)) {
        return false;
    }
    if (take(text, "/") && (!read_factor(text, &divisor) || divisor.over != 1))
        return false;
    value->cpus_times = factor.times;
    value->cpus_over = factor.over * divisor.times;
    return value->cpus_over <= LARGEST_FACTOR;
}

static bool parse_number(bool (*parse)(const char *, uint64_t *), const char *text, int64_t *number)
{
    uint64_t parsed;
    if (!parse(text, &parsed))
        return false;
    *number = MIN(parsed, INT64_MAX - 1);
    return true;
}

static bool parse_per_cpu(const char *text, struct setting_value *value)
{
    if (parse_number(units_parse_count, text, &value->number))
        return true;
    const char *rest = text;
    struct fraction first;
    if (units_read_fraction(&rest, &first) && first.over == 1 && take(&rest, "+")) {
        value->number = MIN(first.times, INT64_MAX);
        return read_cpus_term(&rest, value) && !*rest;
    }
    if (!read_cpus_term(&text, value))
        return false;
    int sign = *text == '-' ? -1 : 1;
    if (!take(&text, "+-"))
        return !*text;
    bool valid = parse_number(units_parse_count, text, &value->number);
    value->number *= sign;
    return valid;
}

/* 100/s, 5/10m, 0.5/s, 100 per minute */
static bool parse_rate(const char *text, struct setting_value *value)
{
    struct fraction starts;
    if (!units_read_fraction(&text, &starts))
        return false;
    if (strncasecmp(text, "per ", strlen("per ")) == 0)
        text += strlen("per ");
    else if (!take(&text, "/"))
        return false;
    char one_unit[32];
    snprintf(one_unit, sizeof one_unit, "1 %s", text);
    int64_t period_ns;
    if (!units_parse_duration(text, &period_ns) && !units_parse_duration(one_unit, &period_ns))
        return false;
    value->number = MIN(starts.times, INT64_MAX);
    return !__builtin_mul_overflow(period_ns, starts.over, &value->period_ns) &&
           value->period_ns > 0 && value->period_ns <= LONGEST_DURATION;
}

static bool parse_kind(const struct setting *setting, const char *text, struct setting_value *value)
{
    switch (setting->kind) {
    case VALUE_BOOLEAN:
    case VALUE_GROUP:
        value->number = spelling_find(text, yes_words) >= 0;
        return value->number || spelling_find(text, no_words) >= 0;
    case VALUE_CHOICE:
        value->number = spelling_find(text, setting->choices);
        return value->number >= 0;
    case VALUE_COUNT:
        return parse_number(units_parse_count, text, &value->number);
    case VALUE_PER_CPU:
        return parse_per_cpu(text, value);
    case VALUE_DURATION:
        return units_parse_duration(text, &value->number);
    case VALUE_SIZE:
        return parse_number(units_parse_size, text, &value->number);
    case VALUE_RATE:
        return parse_rate(text, value);
    }
    return false;
}

static bool within_bounds(const struct setting *setting, struct setting_value value)
{
    int64_t least = value.cpus_times ? -setting->most : setting->least;
    return !setting->most || (value.number >= least && value.number <= setting->most);
}

static bool is_word(const struct setting *setting, const char *text)
{
    if (!setting->word)
        return false;
    return setting_text_is_none(setting->word) ? setting_text_is_none(text)
                                               : spelling_matches(text, setting->word);
}

void setting_describe(struct buffer *out, const struct setting *setting)
{
    static const char *const forms[] = {
        [VALUE_BOOLEAN] = "true or false",
        [VALUE_GROUP] = "a mapping such as ",
        [VALUE_CHOICE] = "one of",
        [VALUE_COUNT] = "a whole number",
        [VALUE_PER_CPU] = "a whole number or a form such as N, 2N or N+1",
        [VALUE_DURATION] = "a duration with a unit, such as 500ms, 30s, 5m or 1h",
        [VALUE_SIZE] = "a size such as 512KiB, 64MiB or 10GB",
        [VALUE_RATE] = "starts per period, such as 100/s or 5/10m",
    };
    buffer_printf(out, "%s%s", forms[setting->kind], setting->example ?: "");
    for (size_t i = 0; setting->choices && setting->choices[i]; i++)
        buffer_printf(out, "%s %s", i ? "," : "", setting->choices[i]);
    if (setting->word)
        buffer_printf(out, ", or %s", setting->word);
}

static void explain_refusal(struct buffer *error, const struct setting *setting, const char *text)
{
    buffer_printf(error, "%s cannot be \"", setting->name);
    text_append_printable(error, (struct slice){text, strnlen(text, LONGEST_QUOTE)});
    buffer_append_string(error, "\"; ");
}

static void explain_form(struct buffer *error, const struct setting *setting, const char *text)
{
    struct suggestion suggestion = {.typed = text};
    for (size_t i = 0; setting->choices && setting->choices[i]; i++)
        suggestion_offer(&suggestion, setting->choices[i]);
    if (*text)
        explain_refusal(error, setting, text);
    else
        buffer_printf(error, "%s has no value; ", setting->name);
    if (suggestion.best)
        buffer_printf(error, "did you mean %s? It takes ", suggestion.best);
    else
        buffer_append_string(error, "write ");
    setting_describe(error, setting);
}

static void explain_bounds(struct buffer *error, const struct setting *setting, const char *text)
{
    struct setting bound = {.kind = setting->kind == VALUE_RATE ? VALUE_COUNT : setting->kind};
    explain_refusal(error, setting, text);
    buffer_append_string(error, "write a value from ");
    setting_format(error, &bound, (struct setting_value){.number = setting->least});
    buffer_append_string(error, " to ");
    setting_format(error, &bound, (struct setting_value){.number = setting->most});
    if (setting->word)
        buffer_printf(error, ", or %s", setting->word);
}

static bool asks_for_unbounded(const char *text)
{
    return strcmp(text, "-1") == 0 || setting_text_is_none(text) ||
           spelling_find(text, unbounded_words) >= 0;
}

static void explain_unbounded(struct buffer *error, const struct setting *setting)
{
    bool on_disk = setting->flags & SETTING_OF_STORAGE;
    buffer_printf(error,
                  "%s cannot be unbounded, because under overload it would grow until %s runs "
                  "out; give a capacity such as %s%s",
                  setting->name, on_disk ? "disk space" : "memory", setting->initial,
                  on_disk ? "" : " (durable tasks wait on disk, up to backlog)");
}

bool setting_parse(const struct setting *setting, const char *text, struct setting_value *value,
                   struct buffer *error)
{
    struct setting_value parsed = {0};
    if (is_word(setting, text)) {
        *value = (struct setting_value){.number = setting->word_number};
        return true;
    }
    bool well_formed = parse_kind(setting, text, &parsed);
    if (well_formed && within_bounds(setting, parsed)) {
        *value = parsed;
        return true;
    }
    if (well_formed)
        explain_bounds(error, setting, text);
    else if ((setting->flags & SETTING_CAPACITY) && asks_for_unbounded(text))
        explain_unbounded(error, setting);
    else
        explain_form(error, setting, text);
    return false;
}
