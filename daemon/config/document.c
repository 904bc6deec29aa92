/* Builds the tree from libyaml's events rather than with its loader, so that a file is refused
 * at the very point where it passes a limit. Messages here never quote a value: it may be a
 * password that happens to begin with * or !. */
#include "daemon/config/document.h"

#include <strings.h>

#include "daemon/config/lookalikes.h"
#include "daemon/config/names.h"
#include "daemon/config/syntax_error.h"

#define MOST_TAG_DIRECTIVES 100
#define STANDARD_TAGS "tag:yaml.org,2002:"

struct builder {
    yaml_parser_t parser;
    yaml_event_t event;
    struct slice text;
    struct problems *problems;
    struct document document;
    struct name *anchors;
    size_t nodes, bytes;
    bool failed;
};

bool node_is_null(const struct node *node)
{
    return node->plain &&
           (!*node->text || strcmp(node->text, "~") == 0 || strcasecmp(node->text, "null") == 0);
}

size_t node_entry_count(const struct node *node)
{
    size_t count = 0;
    for (const struct entry *entry = node->entries; entry; entry = entry->next)
        count++;
    return count;
}

static struct position here(const struct builder *builder)
{
    return position_of_mark(builder->event.start_mark);
}

static void *fail(struct builder *builder, const char *message)
{
    problems_add(builder->problems, here(builder), "%s", message);
    builder->failed = true;
    return NULL;
}

static bool advance(struct builder *builder)
{
    yaml_event_delete(&builder->event);
    if (!builder->failed && !yaml_parser_parse(&builder->parser, &builder->event)) {
        syntax_error_report(&builder->parser, builder->text, builder->problems);
        builder->failed = true;
    }
    return !builder->failed;
}

static bool count_node(struct builder *builder, const struct node *node, unsigned depth)
{
    builder->nodes += node->nodes;
    builder->bytes += node->bytes;
    if (depth + node->height > DEEPEST_NESTING)
        fail(builder, "lists and mappings are nested more than 32 deep; flatten them");
    else if (builder->nodes > MOST_NODES)
        fail(builder, "the file has more than 100,000 nodes with its aliases expanded; "
                      "move what executors share into a type");
    else if (builder->bytes > MOST_EXPANDED_BYTES)
        fail(builder, "the file is larger than 64 MiB with its aliases expanded; use fewer");
    return !builder->failed;
}

static struct node *new_node(struct builder *builder, enum node_kind kind, const yaml_char_t *text,
                             const yaml_char_t *anchor, const yaml_char_t *tag)
{
    struct node *node = NEW(struct node);
    *node = (struct node){.kind = kind, .at = here(builder), .nodes = 1};
    node->text = must(strdup(text ? (const char *)text : ""));
    node->bytes = strlen(node->text);
    node->height = kind != NODE_SCALAR;
    LL_PREPEND(builder->document.nodes, node);
    if (anchor)
        names_put(&builder->anchors, (const char *)anchor, node);
    if (tag && strncmp((const char *)tag, STANDARD_TAGS, strlen(STANDARD_TAGS)) != 0)
        problems_add(builder->problems, node->at,
                     "YAML tags are not supported; put a value that begins with ! in quotes");
    return node;
}

static void add_entry(struct node *parent, const struct node *key, const struct node *value)
{
    struct entry *entry = NEW(struct entry);
    *entry = (struct entry){.key = key, .value = value};
    DL_APPEND(parent->entries, entry);
    parent->nodes += value->nodes + (key ? key->nodes : 0);
    parent->bytes += value->bytes + (key ? key->bytes : 0);
    parent->height = MAX(parent->height, value->height + 1);
}

static const struct node *read_node(struct builder *builder, unsigned depth);

/* NULL at the end of the list or mapping, or on failure. */
static const struct node *next_child(struct builder *builder, unsigned depth)
{
    return advance(builder) ? read_node(builder, depth + 1) : NULL;
}

static void fill_list(struct builder *builder, struct node *list, unsigned depth)
{
    for (const struct node *item; (item = next_child(builder, depth));)
        add_entry(list, NULL, item);
}

static void merge_one(struct builder *builder, struct node *mapping, struct name **keys,
                      const struct node *source)
{
    if (source->kind != NODE_MAPPING) {
        problems_add(builder->problems, source->at,
                     "only mappings can be merged; write <<: *name or <<: [*one, *other]");
        return;
    }
    for (const struct entry *entry = source->entries; entry; entry = entry->next) {
        if (!names_put(keys, entry->key->text, entry->key))
            add_entry(mapping, entry->key, entry->value);
    }
}

/* The mapping's own keys win, then the earlier sources. */
static void merge(struct builder *builder, struct node *mapping, struct name **keys,
                  const struct node *sources)
{
    if (sources->kind != NODE_LIST) {
        merge_one(builder, mapping, keys, sources);
        return;
    }
    for (const struct entry *source = sources->entries; source; source = source->next)
        merge_one(builder, mapping, keys, source->value);
}

static bool claim_key(struct builder *builder, struct name **keys, const struct node *key)
{
    const struct node *first = names_get(*keys, key->text);
    if (key->kind != NODE_SCALAR)
        problems_add(builder->problems, key->at,
                     "a key cannot be a list or mapping; put text with brackets in quotes");
    else if (first)
        problems_add(builder->problems, key->at,
                     "duplicate key \"%.60s\", first given on line %u; keep one of them", key->text,
                     first->at.line);
    else
        return !names_put(keys, key->text, key);
    return false;
}

static void fill_mapping(struct builder *builder, struct node *mapping, unsigned depth)
{
    struct name *keys = NULL;
    const struct node *key, *value, *sources = NULL;
    while ((key = next_child(builder, depth)) && (value = next_child(builder, depth))) {
        if (!claim_key(builder, &keys, key))
            continue;
        if (key->plain && strcmp(key->text, "<<") == 0)
            sources = value;
        else
            add_entry(mapping, key, value);
    }
    if (sources)
        merge(builder, mapping, &keys, sources);
    names_free(keys, NULL);
}

static const struct node *read_alias(struct builder *builder, unsigned depth)
{
    const struct node *node = names_get(builder->anchors, (char *)builder->event.data.alias.anchor);
    if (!node)
        return fail(builder, "this alias has no anchor; define &name above it, "
                             "or put a value that begins with * in quotes");
    if (!node->complete)
        return fail(builder, "this alias is inside its own anchor; move it out");
    return count_node(builder, node, depth) ? node : NULL;
}

static struct node *new_scalar(struct builder *builder)
{
    const yaml_event_t *event = &builder->event;
    struct node *node = new_node(builder, NODE_SCALAR, event->data.scalar.value,
                                 event->data.scalar.anchor, event->data.scalar.tag);
    node->plain = event->data.scalar.plain_implicit;
    if (node->bytes != event->data.scalar.length)
        problems_add(builder->problems, node->at, "text cannot hold a NUL character; remove it");
    const char *lookalike = node->plain ? lookalike_at_start(slice_of(node->text)) : NULL;
    if (lookalike)
        problems_add(builder->problems, node->at, "%s, or put the text in quotes", lookalike);
    return node;
}

/* Reads the node that begins at the current event. `depth` counts the nodes around it. */
static const struct node *read_node(struct builder *builder, unsigned depth)
{
    const yaml_event_t *event = &builder->event;
    struct node *node;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(builder, depth);
    if (event->type == YAML_SCALAR_EVENT)
        node = new_scalar(builder);
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        node = new_node(builder, NODE_LIST, NULL, event->data.sequence_start.anchor,
                        event->data.sequence_start.tag);
    else if (event->type == YAML_MAPPING_START_EVENT)
        node = new_node(builder, NODE_MAPPING, NULL, event->data.mapping_start.anchor,
                        event->data.mapping_start.tag);
    else
        return NULL;
    if (!count_node(builder, node, depth))
        return NULL;
    if (node->kind == NODE_LIST)
        fill_list(builder, node, depth);
    else if (node->kind == NODE_MAPPING)
        fill_mapping(builder, node, depth);
    node->complete = true;
    return builder->failed ? NULL : node;
}

/* Empty documents, as a stray --- makes them, do not count. */
static const struct node *read_stream(struct builder *builder)
{
    const struct node *root = NULL;
    while (advance(builder) && builder->event.type != YAML_STREAM_END_EVENT) {
        const struct node *node = read_node(builder, 0);
        if (!node || node_is_null(node))
            continue;
        if (root)
            problems_add(builder->problems, node->at,
                         "a second YAML document begins here; remove the --- line above it");
        root = root ?: node;
    }
    if (!root && !builder->failed)
        problems_add(builder->problems, FILE_START,
                     "the file is empty; to run with no executors, write executors: {}");
    return builder->failed ? NULL : root;
}

/* libyaml takes quadratic time over these, before it gives the first event. */
static bool has_many_tag_directives(struct slice text)
{
    const char *at = text.data, *end = text.data + text.size;
    for (int count = 0; (at = memmem(at, end - at, "\n%TAG", strlen("\n%TAG"))); at++)
        if (++count > MOST_TAG_DIRECTIVES)
            return true;
    return false;
}

struct document document_parse(struct slice text, struct problems *problems)
{
    struct builder builder = {.text = text.size ? text : slice_of(""), .problems = problems};
    if (has_many_tag_directives(builder.text))
        fail(&builder, "YAML tags are not supported; remove the %TAG lines");
    if (!yaml_parser_initialize(&builder.parser))
        out_of_memory();
    yaml_parser_set_input_string(&builder.parser, (const yaml_char_t *)builder.text.data,
                                 text.size);
    builder.document.root = read_stream(&builder);
    yaml_event_delete(&builder.event);
    yaml_parser_delete(&builder.parser);
    names_free(builder.anchors, NULL);
    return builder.document;
}

void document_free(struct document *document)
{
    struct node *node, *next_node;
    LL_FOREACH_SAFE(document->nodes, node, next_node) {
        struct entry *entry, *next_entry;
        DL_FOREACH_SAFE(node->entries, entry, next_entry) {
            free(entry);
        }
        free(node->text);
        free(node);
    }
    *document = (struct document){0};
}
