/* uthash's tables and lists, and libbsd's red-black trees. */
#pragma once

#include "daemon/base/memory.h"

#define uthash_fatal(message) out_of_memory()

#include <bsd/sys/tree.h>
#include <uthash.h>
#include <utlist.h>

/* RB_GENERATE_STATIC needs a definition of __unused that glibc does not allow. */
#define RB_GENERATE_PRIVATE(name, type, field, compare)                                            \
    RB_GENERATE_INTERNAL(name, type, field, compare, UNUSED static)
