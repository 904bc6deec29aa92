/* Numbers, durations and sizes as people write them. A parser takes the whole text, ignores spaces
 * around its parts, and leaves its output alone if it fails. What is formatted reads back exactly,
 * so round first if it is only for show. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

/* 1000, 1_000 */
bool units_parse_count(const char *text, uint64_t *count);
/* 30s, 1.5 s, 1h30m, 2 days. The unit is required, and the result is below INT64_MAX. */
bool units_parse_duration(const char *text, int64_t *ns);
/* 512, 64MiB, 1.5 GB. kB, MB, GB and TB count in thousands; KiB or K, and so on, in 1024s. */
bool units_parse_size(const char *text, uint64_t *bytes);

void units_format_duration(struct buffer *out, int64_t ns);
void units_format_size(struct buffer *out, uint64_t bytes);

struct fraction {
    uint64_t times;
    uint64_t over;
};

/* For parsers of longer forms: reads a number such as 1.5 or 1_000 at *text, in its lowest terms,
 * and moves past it and the spaces around it. */
bool units_read_fraction(const char **text, struct fraction *number);
