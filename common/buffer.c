#include "common/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define SMALLEST_CAPACITY 64

static size_t consumed(const struct buffer *buffer)
{
    return buffer->block ? (size_t)(buffer->data - buffer->block) : 0;
}

size_t buffer_room(const struct buffer *buffer)
{
    return buffer->capacity - consumed(buffer) - buffer->size;
}

static bool make_room(struct buffer *buffer, size_t size)
{
    if (size > SIZE_MAX / 4 - buffer->size)
        return false;
    /* Sliding only once as much was consumed as remains keeps the copying linear. */
    if (buffer->block && consumed(buffer) >= buffer->size) {
        memmove(buffer->block, buffer->data, buffer->size);
        buffer->data = buffer->block;
        if (buffer_room(buffer) >= size)
            return true;
    }
    size_t offset = consumed(buffer);
    size_t capacity = MAX(offset + buffer->size + size, 2 * buffer->capacity);
    capacity = MAX(capacity, SMALLEST_CAPACITY);
    char *block = realloc(buffer->block, capacity);
    if (!block)
        return false;
    buffer->block = block;
    buffer->data = block + offset;
    buffer->capacity = capacity;
    return true;
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (!buffer->failed && (!buffer->block || buffer_room(buffer) < size))
        buffer->failed = !make_room(buffer, size);
    return buffer->failed ? NULL : buffer->data + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *end = size ? buffer_reserve(buffer, size) : NULL;
    if (!end)
        return;
    memcpy(end, data, size);
    buffer->size += size;
}

void buffer_append_string(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        buffer->failed = true;
        return;
    }
    buffer_append(buffer, text, (size_t)size);
    free(text);
}

const char *buffer_string(struct buffer *buffer)
{
    char *end = buffer_reserve(buffer, 1);
    if (!end)
        return "";
    *end = '\0';
    return buffer->data;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    buffer->data = buffer->size ? buffer->data + size : buffer->block;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->block);
    *buffer = (struct buffer){0};
}
