#include "common/resp.h"
#include "daemon/server/parser.h"
#include "tests/unit/common/testing.h"

#define MOST_BYTES 400
#define ROUNDS 300

static size_t below(size_t limit)
{
    return (size_t)lrand48() % limit;
}

static void note_word(struct buffer *notes, struct slice word)
{
    buffer_append_string(notes, "<");
    for (size_t i = 0; i < word.size; i++) {
        unsigned char byte = (unsigned char)word.data[i];
        if (byte >= ' ' && byte <= '~')
            buffer_append(notes, &byte, 1);
        else
            buffer_printf(notes, "%%%02x", byte);
    }
    buffer_append_string(notes, ">");
}

static void note(struct buffer *notes, enum parsed_kind kind, const struct words *words)
{
    static const char *const endings[] = {
        [PARSED_PART] = "",          [PARSED_NOTHING] = "",      [PARSED_REQUEST] = ";",
        [PARSED_TOO_BIG] = "big;",   [PARSED_BAD_LINE] = "bad;", [PARSED_TOO_MANY_WORDS] = "many;",
        [PARSED_BROKEN] = "broken;",
    };
    for (size_t i = 0; kind == PARSED_REQUEST && i < words->count; i++)
        note_word(notes, words->at[i]);
    buffer_append_string(notes, endings[kind]);
}

/* Gives the parser a block of the exact size, so that a sanitizer sees any read past its end. */
static enum parsed_kind parse_one(struct parser *parser, struct buffer *input, struct buffer *notes)
{
    struct words words;
    char *copy = memcpy(malloc(input->size), input->data, input->size);
    struct parsed parsed =
        parser_next(parser, (struct slice){copy, input->size}, MOST_BYTES, &words);
    note(notes, parsed.kind, &words);
    free(copy);
    if (parsed.kind != PARSED_PART)
        buffer_consume(input, parsed.size);
    return parsed.kind;
}

/* What the parser finds when the stream arrives in pieces of up to `longest` bytes, or 0: whole. */
static struct buffer parse(struct slice stream, size_t longest)
{
    struct parser parser = {0};
    struct buffer input = {0}, notes = {0};
    enum parsed_kind kind = PARSED_PART;
    for (size_t at = 0; at < stream.size && kind != PARSED_BROKEN;) {
        size_t size = longest ? 1 + below(longest) : stream.size;
        size = MIN(size, stream.size - at);
        buffer_append(&input, stream.data + at, size);
        at += size;
        do
            kind = parse_one(&parser, &input, &notes);
        while (input.size > 0 && kind != PARSED_PART && kind != PARSED_BROKEN);
        assert_true(input.size <= MOST_BYTES + (MOST_WORDS + 1) * 30 || kind == PARSED_BROKEN);
    }
    parser_free(&parser);
    buffer_free(&input);
    return notes;
}

static void assert_any_split_gives(struct slice stream, const char *expected)
{
    static const size_t longest[] = {0, 1, 7, 500};
    for (size_t i = 0; i < COUNT_OF(longest); i++) {
        struct buffer notes = parse(stream, longest[i]);
        assert_written(&notes, expected);
    }
}

static void known_streams(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"*2\r\n$1\r\na\r\n$0\r\n\r\n", "<a><>;"},
        {"*0\r\n*-1\r\n\r\n\n \t\r\nx\n", "<x>;"},
        {"  a\tb  c \r\n", "<a><b><c>;"},
        {"\xef\xbb\xbfPING\n", "<PING>;"},
        {"\"a b\" '' \"\"\n", "<a b><><>;"},
        {"\"\\n\\r\\t\\\\\\\"\\x41\\x00\\xZ\"\n", "<%0a%0d%09\\\"A%00xZ>;"},
        {"'it\\'s \\n \"so\"'\n", "<it's \\n \"so\">;"},
        {"it's {\"a\":1} a\\n\n", "<it's><{\"a\":1}><a\\n>;"},
        {"\"open\nx\n", "bad;<x>;"},
        {"\"open\\\nx\n", "bad;<x>;"},
        {"\"\\x4\nx\n", "bad;<x>;"},
        {"'a'b\nx\n", "bad;<x>;"},
        {"*1\r\n$9223372036854775807\r\nx\n", "big;"},
        {"*9223372036854775807\r\n$1\r\na\r\n", "many;"},
        {"*1\r\n$9223372036854775808\r\n", "broken;"},
        {"*1\r\n$-1\r\n", "broken;"},
        {"*1\r\n:1\r\n", "broken;"},
        {"*1\r\n$1\r\nab\r\n", "broken;"},
        {"*1\n", "broken;"},
        {"*x\r\n", "broken;"},
        {"*000000000000000000000000000000000", "broken;"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_any_split_gives(slice_of(cases[i][0]), cases[i][1]);
}

static void write_quoted(struct buffer *stream, struct slice word)
{
    buffer_append_string(stream, " \"");
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] == '\n' || word.data[i] == '"' || word.data[i] == '\\' || !below(9))
            buffer_printf(stream, "\\x%02x", (unsigned char)word.data[i]);
        else
            buffer_append(stream, word.data + i, 1);
    }
    buffer_append_string(stream, "\"");
}

static char random_byte(void)
{
    static const char awkward[] = "\r\n*$\"'\\ x1-\0\xff";
    return awkward[below(sizeof awkward - 1)];
}

static void add_random_request(struct buffer *stream, struct buffer *expected)
{
    char bytes[MOST_BYTES];
    bool typed = below(2);
    size_t count = below(8) ? 1 + below(4) : MOST_WORDS + below(2);
    size_t longest = count > 4 ? 1 : below(3) ? 8 : sizeof bytes;
    size_t start = stream->size, total = 0;
    struct buffer notes = {0};
    if (!typed)
        resp_write_header(stream, '*', (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        struct slice word = {bytes, below(longest + 1)};
        for (size_t j = 0; j < word.size; j++)
            bytes[j] = random_byte();
        (typed ? write_quoted : resp_write_bulk)(stream, word);
        note_word(&notes, word);
        total += word.size;
    }
    if (typed)
        buffer_append_string(stream, below(2) ? "\n" : "\r\n");
    if ((typed ? stream->size - start : total) > MOST_BYTES)
        buffer_append_string(expected, "big;");
    else
        buffer_printf(expected, "%s;", count > MOST_WORDS ? "many" : buffer_string(&notes));
    buffer_free(&notes);
}

static void any_split_gives_the_requests_that_were_written(UNUSED void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct buffer stream = {0}, expected = {0};
        for (int i = 0; i < 6; i++)
            add_random_request(&stream, &expected);
        assert_any_split_gives((struct slice){stream.data, stream.size}, buffer_string(&expected));
        buffer_free(&stream);
        buffer_free(&expected);
    }
}

static void any_split_of_a_damaged_stream_reads_alike(UNUSED void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct buffer stream = {0}, undamaged = {0};
        for (int i = 0; i < 4; i++)
            add_random_request(&stream, &undamaged);
        for (int i = 0; i < 3; i++)
            stream.data[below(stream.size)] = random_byte();
        struct slice bytes = {stream.data, stream.size};
        struct buffer whole = parse(bytes, 0);
        assert_any_split_gives(bytes, buffer_string(&whole));
        buffer_free(&whole);
        buffer_free(&stream);
        buffer_free(&undamaged);
    }
}

static void assert_droppable_anywhere_from(size_t cut, const char *request)
{
    for (; cut < strlen(request); cut++) {
        struct parser parser = {0};
        struct buffer input = {0}, notes = {0};
        buffer_append(&input, request, cut);
        assert_int_equal(parse_one(&parser, &input, &notes), PARSED_PART);
        buffer_consume(&input, parser_drop(&parser, (struct slice){input.data, input.size}));
        buffer_printf(&input, "%snext\n", request + cut);
        while (input.size > 0)
            assert_int_not_equal(parse_one(&parser, &input, &notes), PARSED_PART);
        assert_written(&notes, "<next>;");
        parser_free(&parser);
        buffer_free(&input);
    }
}

static void a_dropped_request_is_skipped_whole(UNUSED void **state)
{
    assert_droppable_anywhere_from(4, "*3\r\n$1\r\na\r\n$6\r\nPING\r\n\r\n$1\r\nb\r\n");
    assert_droppable_anywhere_from(1, "a \"typed one\" *1\r\n");
}

static void a_part_tells_how_long_it_is_going_to_be(UNUSED void **state)
{
    const char *start = "*2\r\n$1\r\na\r\n$300\r\n";
    struct parsed parsed =
        parser_next(&(struct parser){0}, slice_of(start), MOST_BYTES, &(struct words){0});
    assert_int_equal(parsed.kind, PARSED_PART);
    assert_int_equal(parsed.size, strlen(start) + 302);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_streams),
        cmocka_unit_test(any_split_gives_the_requests_that_were_written),
        cmocka_unit_test(any_split_of_a_damaged_stream_reads_alike),
        cmocka_unit_test(a_dropped_request_is_skipped_whole),
        cmocka_unit_test(a_part_tells_how_long_it_is_going_to_be),
    };
    seed_random();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
