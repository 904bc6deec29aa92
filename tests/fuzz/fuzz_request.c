/* The request parser finds the same requests however the bytes are cut into reads. */
#include "common/resp.h"
#include "daemon/server/parser.h"
#include "tests/fuzz/fuzz.h"

#define MOST_BYTES 300

static void note(struct buffer *found, enum parsed_kind kind, const struct words *words)
{
    resp_write_header(found, ':', kind);
    if (kind != PARSED_REQUEST)
        return;
    size_t total = 0;
    for (size_t i = 0; i < words->count; i++) {
        resp_write_bulk(found, words->at[i]);
        total += words->at[i].size;
    }
    assert(words->count >= 1 && words->count <= MOST_WORDS && total <= MOST_BYTES);
}

static struct buffer parse_in_pieces(struct slice input, size_t piece)
{
    struct parser parser = {0};
    struct buffer found = {0};
    for (size_t used = 0, arrived = 0;;) {
        struct words words;
        struct slice unread = {input.data + used, arrived - used};
        struct parsed parsed = parser_next(&parser, unread, MOST_BYTES, &words);
        if (parsed.kind != PARSED_PART && parsed.kind != PARSED_NOTHING)
            note(&found, parsed.kind, &words);
        if (parsed.kind == PARSED_BROKEN || (parsed.kind == PARSED_PART && arrived == input.size))
            break;
        if (parsed.kind == PARSED_PART)
            arrived = MIN(arrived + piece, input.size);
        else
            used += parsed.size;
        assert(used <= arrived);
    }
    parser_free(&parser);
    return found;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    struct buffer whole = parse_in_pieces(input, size), cut = parse_in_pieces(input, 1 + size % 7);
    assert(
        slices_equal((struct slice){whole.data, whole.size}, (struct slice){cut.data, cut.size}));
    buffer_free(&whole);
    buffer_free(&cut);
    return 0;
}
