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

/* Tables keyed by a task's id. Ids are nearly consecutive, so they are their own hash. */
#define HASH_ADD_BY_ID(table, field, item)                                                         \
    HASH_ADD_BYHASHVALUE(hh, table, field, sizeof(uint64_t), (unsigned)(item)->field, item)
#define HASH_FIND_BY_ID(table, id, found)                                                          \
    HASH_FIND_BYHASHVALUE(hh, table, &(id), sizeof(uint64_t), (unsigned)(id), found)
