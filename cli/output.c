#include "cli/output.h"

#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/base/memory.h"

#define LONGEST_CELL 130 /* bytes; an executor's name always fits */

static bool on_terminal(void)
{
    static _Thread_local int known = -1;
    if (known < 0)
        known = isatty(STDOUT_FILENO);
    return known;
}

/* Keeps the newlines and tabs, which lay text out and can hide none. */
static void print_escaped(struct slice bytes)
{
    struct buffer out = {0};
    for (size_t start = 0, end; start < bytes.size; start = end + 1) {
        for (end = start; end < bytes.size && bytes.data[end] != '\n' && bytes.data[end] != '\t';)
            end++;
        text_append_printable(&out, (struct slice){bytes.data + start, end - start});
        buffer_append(&out, bytes.data + end, end < bytes.size);
    }
    if (out.failed)
        out_of_memory();
    fputs(buffer_string(&out), stdout);
    buffer_free(&out);
}

void print_bytes_as_line(struct slice bytes)
{
    if (on_terminal())
        print_escaped(bytes);
    else
        fwrite(bytes.data, 1, bytes.size, stdout);
    if (bytes.size == 0 || bytes.data[bytes.size - 1] != '\n')
        putchar('\n');
}

void print_bytes(struct slice bytes)
{
    if (on_terminal() && bytes.size)
        print_bytes_as_line(bytes);
    else
        fwrite(bytes.data, 1, bytes.size, stdout);
}

void print_json(const json_t *value)
{
    /* JSON lets the controls above 0x7f through, and terminals obey them. */
    json_dumpf(value, stdout,
               JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15) |
                   (on_terminal() ? JSON_INDENT(2) : JSON_COMPACT));
    putchar('\n');
}

const char *text_field(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name)) ?: "";
}

int64_t number_field(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

void describe_duration(struct buffer *out, int64_t ms)
{
    ms = MIN(MAX(ms, 0), NEVER / SECOND);
    units_format_duration(out, ms < 1000 ? ms * MILLISECOND : (ms + 500) / 1000 * SECOND);
}

static void describe_time(struct buffer *out, int64_t ms)
{
    char text[64];
    struct tm local;
    if (localtime_r(&(time_t){ms / 1000}, &local))
        buffer_append(out, text, strftime(text, sizeof text, "%F %T", &local));
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

void describe_field(struct buffer *out, const char *name, json_t *value)
{
    if (!value || json_is_null(value)) {
        buffer_append_string(out, "-");
    } else if (json_is_string(value)) {
        buffer_append(out, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value) && ends_with(name, "_at")) {
        describe_time(out, json_integer_value(value));
    } else if (json_is_integer(value) && ends_with(name, "_ms")) {
        describe_duration(out, json_integer_value(value));
    } else if (json_is_real(value) && ends_with(name, "_ms")) {
        double ms = json_real_value(value);
        if (ms < 999.5)
            buffer_printf(out, "%.3gms", ms);
        else
            buffer_printf(out, "%.1fs", ms / 1000);
    } else if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            buffer_append_string(out, i ? ", " : "");
            describe_field(out, name, json_array_get(value, i));
        }
    } else {
        char *text = must(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6)));
        buffer_append_string(out, text);
        free(text);
    }
}

static void add_value(struct table *table, const char *name, json_t *value, size_t longest)
{
    struct buffer text = {0};
    describe_field(&text, name, value);
    if (text.size > longest) {
        text.size = longest;
        while (text.size && (text.data[text.size] & 0xc0) == 0x80) /* inside a character */
            text.size--;
        buffer_append_string(&text, "...");
    }
    table_add_bytes(table, (struct slice){text.data, text.size});
    buffer_free(&text);
}

static void add_fields(struct table *table, const char *prefix, json_t *object)
{
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        if (json_is_object(value)) {
            char *inner = format_string("%s%s.", prefix, name);
            add_fields(table, inner, value);
            free(inner);
        } else if (!json_is_null(value)) {
            /* The value shows its own unit. */
            int length = (int)strlen(name) - (ends_with(name, "_ms") ? (int)strlen("_ms") : 0);
            table_add(table, "%s%.*s", prefix, length, name);
            add_value(table, name, value, SIZE_MAX);
        }
    }
}

void print_fields(json_t *object)
{
    struct table table = {.columns = 2};
    add_fields(&table, "", object);
    table_print(&table);
}

static void add_headings(struct table *table, const struct column *columns)
{
    while (columns[table->columns].field)
        table->columns++;
    for (const struct column *column = columns; column->field; column++)
        table_add(table, "%s", column->heading);
}

void print_more_rows(struct table *table, json_t *objects, const struct column *columns)
{
    if (!table->columns)
        add_headings(table, columns);
    for (size_t i = 0; i < json_array_size(objects); i++)
        for (const struct column *column = columns; column->field; column++)
            add_value(table, column->field,
                      json_object_get(json_array_get(objects, i), column->field), LONGEST_CELL);
    table_print(table);
}

void print_rows(json_t *objects, const struct column *columns)
{
    print_more_rows(&(struct table){0}, objects, columns);
}
