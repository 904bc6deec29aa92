/* Collects the mistakes in a config, so that one run can list them all in the file's order. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

/* Both count from 1. */
struct position {
    uint32_t line, column;
};

#define FILE_START ((struct position){1, 1})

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
