/* Aligned columns on standard output. Cells are escaped, so they may hold anyone's text. Widths
 * count bytes, so text that may not be ASCII belongs in the last column. */
#pragma once

#include "common/buffer.h"

#define MOST_COLUMNS 16

/* Start with only `columns` set. */
struct table {
    size_t columns;
    size_t count;
    size_t widths[MOST_COLUMNS];
    struct buffer cells; /* each ends in a NUL */
};

/* Cells fill each row from left to right. */
void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2);
void table_add_bytes(struct table *table, struct slice text);
/* Also frees the cells. The widths stay, for rows that are added later. */
void table_print(struct table *table);
