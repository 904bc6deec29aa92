#include "common/units.h"

#include <inttypes.h>
#include <strings.h>

#include "common/clock.h"

#define DAY (24 * HOUR)
#define DIGITS "0123456789"
#define LARGEST_DIVISOR UINT64_C(1000000000000)

struct unit {
    uint64_t scale;
    const char *names[6]; /* the first is the one written */
};

static const struct unit time_units[] = {
    {7 * DAY, {"w", "week", "weeks"}},
    {DAY, {"d", "day", "days"}},
    {HOUR, {"h", "hr", "hrs", "hour", "hours"}},
    {MINUTE, {"m", "min", "mins", "minute", "minutes"}},
    {SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {MILLISECOND, {"ms", "msec", "millis", "millisecond", "milliseconds"}},
    {MICROSECOND, {"us", "usec", "\xc2\xb5s", "\xce\xbcs", "microsecond", "microseconds"}},
    {1, {"ns", "nsec", "nanosecond", "nanoseconds"}},
    {0},
};

static const struct unit size_units[] = {
    {UINT64_C(1) << 40, {"TiB", "Ti", "T"}},
    {UINT64_C(1000000000000), {"TB"}},
    {GIB, {"GiB", "Gi", "G"}},
    {1000000000, {"GB"}},
    {MIB, {"MiB", "Mi", "M"}},
    {1000000, {"MB"}},
    {KIB, {"KiB", "Ki", "K"}},
    {1000, {"kB"}},
    {1, {"B", "", "byte", "bytes"}},
    {0},
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool read_decimal(const char **text, struct fraction *number)
{
    const char *at = skip_spaces(*text);
    bool after_point = false;
    *number = (struct fraction){0, 1};
    at += *at == '+';
    if (!is_digit(at[*at == '.']))
        return false;
    for (;; at++) {
        if (is_digit(*at)) {
            if (__builtin_mul_overflow(number->times, 10, &number->times) ||
                __builtin_add_overflow(number->times, *at - '0', &number->times) ||
                number->over == LARGEST_DIVISOR)
                return false;
            number->over *= after_point ? 10 : 1;
        } else if (*at == '.' && !after_point && is_digit(at[1])) {
            after_point = true;
        } else if (*at != '_' || !is_digit(at[1])) {
            *text = skip_spaces(at);
            return true;
        }
    }
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* Rounds up, so that a tiny amount never turns into the zero that means something else. */
static bool scale_decimal(struct fraction number, uint64_t scale, uint64_t *value)
{
    uint64_t shared = common_divisor(scale, number.over), whole, part;
    uint64_t divisor = MAX(number.over / shared, 1);
    scale /= shared;
    return !__builtin_mul_overflow(number.times / divisor, scale, &whole) &&
           !__builtin_mul_overflow(number.times % divisor, scale, &part) &&
           !__builtin_add_overflow(whole, part / divisor + (part % divisor != 0), value);
}

static const struct unit *find_unit(const struct unit *units, const char *name, size_t size)
{
    /* A capital M is a month to some and a minute to others. */
    if (units == time_units && size == 1 && *name == 'M')
        return NULL;
    for (const struct unit *unit = units; unit->scale; unit++)
        for (size_t i = 0; i < COUNT_OF(unit->names) && unit->names[i]; i++)
            if (strlen(unit->names[i]) == size && strncasecmp(unit->names[i], name, size) == 0)
                return unit;
    return NULL;
}

/* Reads a number and its unit. Returns the unit, or NULL. */
static const struct unit *read_amount(const char **text, const struct unit *units, uint64_t *value)
{
    struct fraction number;
    if (!read_decimal(text, &number))
        return NULL;
    size_t size = strcspn(*text, DIGITS " \t\r\n");
    const struct unit *unit = find_unit(units, *text, size);
    *text = skip_spaces(*text + size);
    return unit && scale_decimal(number, unit->scale, value) ? unit : NULL;
}

bool units_read_fraction(const char **text, struct fraction *number)
{
    struct fraction decimal;
    if (!read_decimal(text, &decimal))
        return false;
    uint64_t shared = common_divisor(decimal.times, decimal.over);
    *number = (struct fraction){decimal.times / shared, decimal.over / shared};
    return true;
}

bool units_parse_count(const char *text, uint64_t *count)
{
    struct fraction number;
    /* 4.0 is four, but 1.000 is a thousand to half of Europe. */
    if (!read_decimal(&text, &number) || *text || number.over > 100 || number.times % number.over)
        return false;
    *count = number.times / number.over;
    return true;
}

bool units_parse_duration(const char *text, int64_t *ns)
{
    int64_t total = 0;
    uint64_t last_scale = UINT64_MAX, part;
    do {
        const struct unit *unit = read_amount(&text, time_units, &part);
        if (!unit || unit->scale >= last_scale || part >= (uint64_t)(NEVER - total))
            return false;
        last_scale = unit->scale;
        total += (int64_t)part;
    } while (*text);
    *ns = total;
    return true;
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
    uint64_t value;
    bool has_point = strchr(text, '.');
    const struct unit *unit = read_amount(&text, size_units, &value);
    if (!unit || *text || (unit->scale == 1 && has_point))
        return false;
    *bytes = value;
    return true;
}

static void format_decimal(struct buffer *out, uint64_t value, uint64_t scale, const char *name)
{
    buffer_printf(out, "%" PRIu64 "%s", value / scale, value % scale ? "." : "");
    for (value %= scale; value; value %= scale) {
        scale /= 10;
        buffer_printf(out, "%" PRIu64, value / scale);
    }
    buffer_append_string(out, name);
}

void units_format_duration(struct buffer *out, int64_t ns)
{
    uint64_t left = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
    buffer_append_string(out, ns < 0 ? "-" : ns == 0 ? "0s" : "");
    /* 24h and 90s read better than 1d and 1m30s. */
    uint64_t largest = left >= 2 * DAY ? DAY : left >= 2 * MINUTE ? HOUR : SECOND;
    for (const struct unit *unit = time_units; left; unit++) {
        if (unit->scale > largest || unit->scale > left)
            continue;
        uint64_t rest = unit->scale > SECOND ? left % unit->scale : 0;
        format_decimal(out, left - rest, unit->scale, unit->names[0]);
        left = rest;
    }
}

void units_format_size(struct buffer *out, uint64_t bytes)
{
    const struct unit *unit = size_units;
    while (unit->scale > 1 && (bytes < unit->scale || bytes % unit->scale))
        unit++;
    format_decimal(out, bytes, unit->scale, unit->names[0]);
}
