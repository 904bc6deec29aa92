/* How one setting is declared, read from text, written as text and kept in a struct. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

enum value_kind {
    VALUE_BOOLEAN,
    VALUE_GROUP, /* on or off; the settings named GROUP.x count only while it is on */
    VALUE_CHOICE,
    VALUE_COUNT,
    VALUE_PER_CPU, /* a count that may be given in terms of N */
    VALUE_DURATION,
    VALUE_SIZE,
    VALUE_RATE,
};

enum setting_flag {
    SETTING_OF_POOL = 1 << 0,     /* part of struct pool_settings */
    SETTING_HOSTED_ONLY = 1 << 1, /* an error on an embedded executor */
    SETTING_OF_STORAGE = 1 << 2,
    SETTING_MEMORY_ONLY = 1 << 3, /* an error on a durable executor */
    SETTING_CAPACITY = 1 << 4,    /* people try to make it unbounded */
};

struct setting {
    const char *name;
    enum value_kind kind;
    unsigned flags;
    size_t offset, width;       /* of its field; a width of 0 if it has none */
    int64_t least, most;        /* for numbers, durations and sizes */
    const char *initial;        /* the default, as text */
    const char *word;           /* "none", or another word that it takes beside numbers; or NULL */
    int64_t word_number;        /* what the word stands for */
    const char *example;        /* of a group's mapping */
    const char *const *choices; /* in the order of the enum, ending in NULL */
    const char *help;
};

#define SETTING_FIELD(type, member)                                                                \
    .offset = offsetof(type, member), .width = sizeof(((type *)0)->member)

#define LONGEST_DURATION (INT64_C(3650) * 24 * HOUR)
#define LARGEST_SIZE (INT64_C(1) << 50)
#define LARGEST_COUNT INT64_C(1000000000)
#define LONGEST_QUOTE 60 /* bytes of the text that an error repeats */

/* The value is number + N * cpus_times / cpus_over. */
struct setting_value {
    int64_t number;
    uint32_t cpus_times, cpus_over; /* both 0 without N */
    int64_t period_ns;              /* of a rate */
};

/* On failure leaves *value alone, and appends what is wrong and the fix to `error`. */
bool setting_parse(const struct setting *setting, const char *text, struct setting_value *value,
                   struct buffer *error);
/* Appends what the setting takes, such as "true or false". */
void setting_describe(struct buffer *out, const struct setting *setting);
/* Appends text that setting_parse() reads as the same value. */
void setting_format(struct buffer *out, const struct setting *setting, struct setting_value value);
struct setting_value setting_default(const struct setting *setting);
bool setting_is_word(const struct setting *setting, struct setting_value value);
bool setting_values_equal(struct setting_value a, struct setting_value b);
/* Whether the text is none, or another way to say it. */
bool setting_text_is_none(const char *text);

/* The number for that many CPUs, rounded down and kept within the setting's bounds. */
int64_t setting_evaluate(const struct setting *setting, struct setting_value value, uint32_t cpus);
/* `owner` is the struct that has the setting's field. */
void setting_store(const struct setting *setting, struct setting_value value, uint32_t cpus,
                   void *owner);
struct setting_value setting_load(const struct setting *setting, const void *owner);
