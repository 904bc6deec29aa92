/* Results and the daemon's JSON on standard output. */
#pragma once

#include <jansson.h>

#include "cli/table.h"
#include "common/buffer.h"

/* Exact bytes into a file or pipe; on a terminal, escaped and ending in a newline. */
void print_bytes(struct slice bytes);
/* The same, but ending in a newline everywhere. */
void print_bytes_as_line(struct slice bytes);
/* One line, or indented on a terminal. */
void print_json(const json_t *value);

/* A line for each field that is not null. Nested fields are named like retry.attempts. */
void print_fields(json_t *object);

struct column {
    const char *heading;
    const char *field;
};

/* A row for each object. `columns` ends in a zeroed one. */
void print_rows(json_t *objects, const struct column *columns);
/* The same for a list that comes in parts. `table` starts zeroed, and only then gets headings. */
void print_more_rows(struct table *table, json_t *objects, const struct column *columns);

/* Appends a field's value for people. The name tells times (_at) and durations (_ms). */
void describe_field(struct buffer *out, const char *name, json_t *value);
void describe_duration(struct buffer *out, int64_t ms);

/* These take NULL, and give "" or 0 for a field that is missing or null. */
const char *text_field(const json_t *object, const char *name);
int64_t number_field(const json_t *object, const char *name);
