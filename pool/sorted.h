/* An intrusive sorted set. A node that belongs at either end of a plain list goes there, in
 * constant time; only one that arrives out of order pays for a tree. Zeroed, a set is empty. */
#pragma once

#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stdint.h>

struct pool_key {
    int64_t major;
    uint64_t minor;
};

struct pool_node {
    struct pool_key key;
    bool in_tree;
    union {
        struct {
            struct pool_node *prev, *next;
        };
        RB_ENTRY(pool_node) branch;
    };
};

struct pool_sorted {
    struct pool_node *list;
    RB_HEAD(pool_tree, pool_node) tree;
};

enum pool_end {
    POOL_LOWEST,
    POOL_HIGHEST,
};

static inline bool pool_key_below(struct pool_key a, struct pool_key b)
{
    return a.major != b.major ? a.major < b.major : a.minor < b.minor;
}

/* Whichever node lies further toward `end`. Either may be NULL. */
static inline struct pool_node *pool_node_toward(enum pool_end end, struct pool_node *a,
                                                 struct pool_node *b)
{
    if (!a || !b)
        return a ? a : b;
    return pool_key_below(b->key, a->key) == (end == POOL_LOWEST) ? b : a;
}

void pool_sorted_insert(struct pool_sorted *set, struct pool_node *node, struct pool_key key);
void pool_sorted_remove(struct pool_sorted *set, struct pool_node *node);
/* NULL if the set is empty. */
struct pool_node *pool_sorted_end(struct pool_sorted *set, enum pool_end end);
