/* Fetching records from another processor's cache before they are needed. */
#pragma once

#include <stddef.h>

#define CACHE_LINE 64
/* How many records ahead of their use. */
#define PREFETCH_AHEAD 16

static inline void prefetch_to_write(const void *address)
{
#ifdef __x86_64__
    /* Unless it is told of a later processor, the compiler would fetch the line only to read. */
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

static inline void prefetch_span(const void *start, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += CACHE_LINE)
        prefetch_to_write((const char *)start + offset);
    prefetch_to_write((const char *)start + bytes - 1);
}
