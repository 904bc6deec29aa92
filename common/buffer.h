/* A growing byte queue: append at the back, consume from the front. A zeroed one is empty.
 * When memory runs out, `failed` is set and later appends do nothing, so a run of appends needs
 * one check at its end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "common/macros.h"

struct buffer {
    char *data; /* the first unconsumed byte */
    size_t size;
    char *block;
    size_t capacity;
    bool failed;
};

/* A view of bytes that someone else owns. */
struct slice {
    const char *data;
    size_t size;
};

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

/* Returns room for at least `size` bytes after the content, or NULL. Add to buffer->size
 * whatever is written there. */
char *buffer_reserve(struct buffer *buffer, size_t size);
size_t buffer_room(const struct buffer *buffer);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_string(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* The content with a NUL after it, valid until the next change; "" if memory ran out. */
const char *buffer_string(struct buffer *buffer);
void buffer_consume(struct buffer *buffer, size_t size);
/* Frees the memory and leaves an empty buffer. */
void buffer_free(struct buffer *buffer);
