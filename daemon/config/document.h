/* A YAML file as a tree, with aliases and merge keys resolved. Aliases share their nodes. */
#pragma once

#include "daemon/config/problems.h"

#define DEEPEST_NESTING 32
/* These two count what an alias stands for each time that it is used. */
#define MOST_NODES 100000
#define MOST_EXPANDED_BYTES (64 * MIB)

enum node_kind {
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAPPING,
};

struct entry {
    const struct node *key; /* a scalar, distinct within its mapping; NULL in a list */
    const struct node *value;
    struct entry *prev, *next;
};

struct node {
    enum node_kind kind;
    struct position at;
    char *text; /* as written; "" unless it is a scalar */
    bool plain; /* a scalar without quotes or a tag */
    struct entry *entries;

    size_t nodes, bytes; /* in the whole subtree */
    unsigned height;     /* levels of lists and mappings */
    bool complete;
    struct node *next; /* of the same document */
};

struct document {
    const struct node *root; /* NULL, with a problem added, if there is nothing to go on with */
    struct node *nodes;
};

struct document document_parse(struct slice text, struct problems *problems);
void document_free(struct document *document);

/* Nothing, ~ or null. */
bool node_is_null(const struct node *node);
size_t node_entry_count(const struct node *node);
