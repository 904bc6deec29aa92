/* Collects the mistakes in a config, so that one run can list them all in the file's order. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

/* Both count from 1. */
struct position {
    uint32_t line, column;
};

#define FILE_START ((struct position){1, 1})

/* It comes with text copied from a web page, and looks like the space that was meant. */
#define NO_BREAK_SPACE "\xc2\xa0"
#define NO_BREAK_SPACE_FIX "this line has a no-break space; type a plain one instead"

/* Zeroed to start. */
struct problems {
    struct problem *listed;
    struct name *seen;
    size_t count;
};

/* Says what is wrong, and the fix. A repeat, as when many executors share a type, is dropped. */
void problems_add(struct problems *problems, struct position at, const char *format, ...)
    PRINTF_LIKE(3);
/* Appends a FILE:LINE:COLUMN: line for each, with control characters escaped, and frees them. */
void problems_finish(struct problems *problems, const char *path, struct buffer *out);
