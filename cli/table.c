#include "cli/table.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/text.h"
#include "daemon/base/memory.h"

#define GAP 2

void table_add_bytes(struct table *table, struct slice text)
{
    size_t start = table->cells.size, *width = &table->widths[table->count++ % table->columns];
    text_append_printable(&table->cells, text);
    *width = MAX(*width, table->cells.size - start);
    buffer_append(&table->cells, "", 1);
    if (table->cells.failed)
        out_of_memory();
}

void table_add(struct table *table, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
    table_add_bytes(table, slice_of(text));
    free(text);
}

void table_print(struct table *table)
{
    const char *cell = table->cells.data;
    for (size_t i = 0; i < table->count; i++, cell += strlen(cell) + 1) {
        size_t column = i % table->columns;
        if (column + 1 < table->columns)
            printf("%-*s", (int)table->widths[column] + GAP, cell);
        else
            puts(cell);
    }
    buffer_free(&table->cells);
    table->count = 0;
}
