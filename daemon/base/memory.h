/* The daemon does not survive running out of memory: what it has acknowledged as durable is on
 * disk, and a restart recovers it. These functions never return NULL. */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "common/buffer.h"

_Noreturn void out_of_memory(void);
/* Passes on the result of an allocating call. */
void *must(void *allocated) __attribute__((returns_nonnull));
char *format_string(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *format_list(const char *format, va_list arguments) __attribute__((returns_nonnull));

#define NEW(type) ((type *)must(calloc(1, sizeof(type))))
#define NEW_ARRAY(type, count) ((type *)must(calloc((count) ?: 1, sizeof(type))))

/* Counted, immutable bytes with a NUL after them. The count is not atomic: one thread at a time
 * holds the references, although others may read the bytes. */
struct blob {
    unsigned references;
    size_t size;
    char data[];
};

/* With `data` NULL, the caller fills in the bytes. */
struct blob *blob_new(const void *data, size_t size) __attribute__((returns_nonnull));
struct blob *blob_printf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* These take NULL, which reads as empty. */
struct blob *blob_ref(struct blob *blob);
void blob_unref(struct blob *blob);
/* Drops *slot and takes over the caller's reference to `blob`. */
void blob_replace(struct blob **slot, struct blob *blob);
struct slice blob_slice(const struct blob *blob);
/* False if either is NULL. */
bool blob_equal(const struct blob *a, const struct blob *b);
