#include "daemon/base/memory.h"

#include <stdarg.h>
#include <stdio.h>

void out_of_memory(void)
{
    fputs("executord: out of memory\n", stderr);
    abort();
}

void *must(void *allocated)
{
    if (!allocated)
        out_of_memory();
    return allocated;
}

char *format_list(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    return text;
}

char *format_string(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

struct blob *blob_new(const void *data, size_t size)
{
    struct blob *blob = must(malloc(sizeof *blob + size + 1));
    blob->references = 1;
    blob->size = size;
    if (data)
        memcpy(blob->data, data, size);
    blob->data[size] = '\0';
    return blob;
}

struct blob *blob_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    struct blob *blob = blob_new(text, strlen(text));
    free(text);
    return blob;
}

struct blob *blob_ref(struct blob *blob)
{
    if (blob)
        blob->references++;
    return blob;
}

void blob_unref(struct blob *blob)
{
    if (blob && --blob->references == 0)
        free(blob);
}

void blob_replace(struct blob **slot, struct blob *blob)
{
    blob_unref(*slot);
    *slot = blob;
}

struct slice blob_slice(const struct blob *blob)
{
    return blob ? (struct slice){blob->data, blob->size} : slice_of("");
}

bool blob_equal(const struct blob *a, const struct blob *b)
{
    return a && b && a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
}
