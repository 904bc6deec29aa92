#include "common/settings_value.h"

#include <inttypes.h>

#include "common/settings.h"
#include "common/units.h"

static void format_per_cpu(struct buffer *out, struct setting_value value)
{
    if (value.cpus_times > 1)
        buffer_printf(out, "%" PRIu32, value.cpus_times);
    buffer_append_string(out, "N");
    if (value.cpus_over > 1)
        buffer_printf(out, "/%" PRIu32, value.cpus_over);
    if (value.number)
        buffer_printf(out, "%+" PRId64, value.number);
}

static void format_rate(struct buffer *out, struct setting_value value)
{
    buffer_printf(out, "%" PRId64 "/", value.number);
    if (value.period_ns == SECOND)
        buffer_append_string(out, "s");
    else
        units_format_duration(out, value.period_ns);
}

void setting_format(struct buffer *out, const struct setting *setting, struct setting_value value)
{
    if (setting_is_word(setting, value))
        buffer_append_string(out, setting->word);
    else if (setting->kind == VALUE_BOOLEAN || setting->kind == VALUE_GROUP)
        buffer_append_string(out, value.number ? "true" : "false");
    else if (setting->kind == VALUE_CHOICE)
        buffer_append_string(out, setting->choices[value.number]);
    else if (setting->kind == VALUE_DURATION)
        units_format_duration(out, value.number);
    else if (setting->kind == VALUE_SIZE)
        units_format_size(out, value.number);
    else if (setting->kind == VALUE_RATE)
        format_rate(out, value);
    else if (value.cpus_times)
        format_per_cpu(out, value);
    else
        buffer_printf(out, "%" PRId64, value.number);
}

struct setting_value setting_default(const struct setting *setting)
{
    struct setting_value value = {0};
    struct buffer unused = {0};
    setting_parse(setting, setting->initial, &value, &unused);
    buffer_free(&unused);
    return value;
}

bool setting_is_word(const struct setting *setting, struct setting_value value)
{
    return setting->word && !value.cpus_times && value.number == setting->word_number;
}

bool setting_values_equal(struct setting_value a, struct setting_value b)
{
    return a.number == b.number && a.period_ns == b.period_ns && !a.cpus_times == !b.cpus_times &&
           (uint64_t)a.cpus_times * b.cpus_over == (uint64_t)b.cpus_times * a.cpus_over;
}

int64_t setting_evaluate(const struct setting *setting, struct setting_value value, uint32_t cpus)
{
    if (!value.cpus_times)
        return value.number;
    int64_t number = value.number + (int64_t)cpus * value.cpus_times / value.cpus_over;
    return MIN(MAX(number, setting->least), setting->most);
}

void setting_store(const struct setting *setting, struct setting_value value, uint32_t cpus,
                   void *owner)
{
    void *field = (char *)owner + setting->offset;
    int64_t number = setting_evaluate(setting, value, cpus);
    if (setting->kind == VALUE_RATE)
        *(struct rate_settings *)field = (struct rate_settings){number, value.period_ns};
    else if (setting->width == sizeof(bool))
        *(bool *)field = number;
    else if (setting->width == sizeof(uint32_t))
        *(uint32_t *)field = number;
    else if (setting->width == sizeof(int64_t))
        *(int64_t *)field = number;
}

struct setting_value setting_load(const struct setting *setting, const void *owner)
{
    const void *field = (const char *)owner + setting->offset;
    const struct rate_settings *rate = setting->kind == VALUE_RATE ? field : NULL;
    if (rate)
        return (struct setting_value){.number = rate->starts, .period_ns = rate->period_ns};
    if (setting->width == sizeof(bool))
        return (struct setting_value){.number = *(const bool *)field};
    if (setting->width == sizeof(uint32_t))
        return (struct setting_value){.number = *(const uint32_t *)field};
    if (setting->width == sizeof(int64_t))
        return (struct setting_value){.number = *(const int64_t *)field};
    return setting_default(setting);
}
