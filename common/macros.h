#pragma once

#include <stddef.h>
#include <sys/param.h> /* now, so that it cannot replace MIN and MAX later */

/* Unlike the C library's, these evaluate each argument once, so one may read a clock. */
#undef MIN
#undef MAX
#define MIN(a, b) PICK(a, <, b, __COUNTER__)
#define MAX(a, b) PICK(a, >, b, __COUNTER__)
#define PICK(a, beats, b, number) PICK_NUMBERED(a, beats, b, number)
#define PICK_NUMBERED(a, beats, b, number)                                                         \
    ({                                                                                             \
        __typeof__((a) + (b)) first##number = (a), second##number = (b);                           \
        first##number beats second##number ? first##number : second##number;                       \
    })

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define UNUSED __attribute__((unused))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
