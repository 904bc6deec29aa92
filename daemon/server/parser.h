/* Finds requests in a connection's bytes: RESP arrays, or lines as people type them. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"

#define MOST_WORDS 64

struct words {
    size_t count;
    struct slice at[MOST_WORDS];
};

/* Zeroed to start. */
struct parser {
    /* What is left of a refused request. */
    int64_t unwanted_words;
    uint64_t unwanted_bytes;
    bool unwanted_line;
    size_t searched; /* of an unfinished line */
    struct buffer unquoted;
};

enum parsed_kind {
    PARSED_PART,    /* more bytes are needed */
    PARSED_NOTHING, /* bytes that get no reply */
    PARSED_REQUEST, /* `words` last until the input changes; parsing it again gives the same */
    PARSED_TOO_BIG, /* this and the next two are refused, and their rest will be skipped */
    PARSED_TOO_MANY_WORDS,
    PARSED_BAD_LINE,
    PARSED_BROKEN, /* nothing after this can be trusted */
};

struct parsed {
    enum parsed_kind kind;
    size_t size; /* of the input that this used; for a part, how much it is known to need */
};

/* `most_bytes` limits a request's words together. */
struct parsed parser_next(struct parser *parser, struct slice input, uint64_t most_bytes,
                          struct words *words);
/* After PARSED_PART: has the whole of that request skipped. Returns how much input this used. */
size_t parser_drop(struct parser *parser, struct slice input);
/* Whether the input continues a request that has been refused. */
bool parser_is_skipping(const struct parser *parser);
void parser_free(struct parser *parser);
