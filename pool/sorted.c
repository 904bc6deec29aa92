#include "pool/sorted.h"

#include "common/macros.h"

#include <utlist.h>

static int compare_nodes(const struct pool_node *a, const struct pool_node *b)
{
    if (pool_key_below(a->key, b->key))
        return -1;
    if (pool_key_below(b->key, a->key))
        return 1;
    /* The tree would drop a node that compared equal to another. */
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

RB_GENERATE_INTERNAL(pool_tree, pool_node, branch, compare_nodes, UNUSED static)

void pool_sorted_insert(struct pool_sorted *set, struct pool_node *node, struct pool_key key)
{
    node->key = key;
    node->in_tree = false;
    if (!set->list || !pool_key_below(key, set->list->prev->key)) {
        DL_APPEND(set->list, node);
    } else if (pool_key_below(key, set->list->key)) {
        DL_PREPEND(set->list, node);
    } else {
        node->in_tree = true;
        RB_INSERT(pool_tree, &set->tree, node);
    }
}

void pool_sorted_remove(struct pool_sorted *set, struct pool_node *node)
{
    if (node->in_tree)
        RB_REMOVE(pool_tree, &set->tree, node);
    else
        DL_DELETE(set->list, node);
}

struct pool_node *pool_sorted_end(struct pool_sorted *set, enum pool_end end)
{
    if (end == POOL_LOWEST)
        return pool_node_toward(end, set->list, RB_MIN(pool_tree, &set->tree));
    return pool_node_toward(end, set->list ? set->list->prev : NULL, RB_MAX(pool_tree, &set->tree));
}
