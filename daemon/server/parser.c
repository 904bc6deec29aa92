#include "daemon/server/parser.h"

#include <ctype.h>
#include <errno.h>

#include "common/resp.h"
#include "daemon/base/memory.h"

#define LONGEST_IDLE_LINE (64 * KIB)

static struct slice after(struct slice input, size_t size)
{
    return (struct slice){input.data + size, input.size - size};
}

static struct parsed short_or_broken(ssize_t header_size)
{
    return (struct parsed){.kind = header_size < 0 ? PARSED_BROKEN : PARSED_PART};
}

static ssize_t read_word_header(struct slice input, int64_t *length)
{
    if (input.size > 0 && input.data[0] != '$')
        return -EPROTO;
    ssize_t size = resp_read_header(input, length);
    return size > 0 && *length < 0 ? -EPROTO : size;
}

static struct parsed skip_unwanted(struct parser *parser, struct slice input)
{
    if (parser->unwanted_line) {
        const char *end = memchr(input.data, '\n', input.size);
        parser->unwanted_line = !end;
        return (struct parsed){PARSED_NOTHING, end ? (size_t)(end + 1 - input.data) : input.size};
    }
    if (parser->unwanted_bytes > 0) {
        size_t size = MIN(parser->unwanted_bytes, input.size);
        parser->unwanted_bytes -= size;
        return (struct parsed){PARSED_NOTHING, size};
    }
    int64_t length;
    ssize_t size = read_word_header(input, &length);
    if (size <= 0)
        return short_or_broken(size);
    parser->unwanted_words--;
    parser->unwanted_bytes = (uint64_t)length + 2;
    return (struct parsed){PARSED_NOTHING, (size_t)size};
}

static struct parsed parse_array(struct parser *parser, struct slice input, uint64_t most_bytes,
                                 struct words *words)
{
    int64_t count, length;
    ssize_t size = resp_read_header(input, &count);
    if (size <= 0)
        return short_or_broken(size);
    size_t used = (size_t)size;
    if (count <= 0)
        return (struct parsed){PARSED_NOTHING, used};
    if (count > MOST_WORDS) {
        parser->unwanted_words = count;
        return (struct parsed){PARSED_TOO_MANY_WORDS, used};
    }
    for (words->count = 0; words->count < (size_t)count; words->count++) {
        size = read_word_header(after(input, used), &length);
        if (size <= 0)
            return short_or_broken(size);
        if ((uint64_t)length > most_bytes) {
            parser->unwanted_words = count - (int64_t)words->count;
            return (struct parsed){PARSED_TOO_BIG, used};
        }
        most_bytes -= (uint64_t)length;
        struct slice rest = after(input, used + (size_t)size);
        used += (size_t)size + (size_t)length + 2;
        if (used > input.size)
            return (struct parsed){PARSED_PART, used};
        if (memcmp(rest.data + length, "\r\n", 2) != 0)
            return (struct parsed){.kind = PARSED_BROKEN};
        words->at[words->count] = (struct slice){rest.data, (size_t)length};
    }
    return (struct parsed){PARSED_REQUEST, used};
}

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/* Reads what follows a backslash. Like the rest of a line's reading, it relies on the final LF. */
static char unescape(const char **in)
{
    static const char letters[] = "nrtab", controls[] = "\n\r\t\a\b";
    const char *at = (*in)++;
    if (at[0] == 'x' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
        *in += 2;
        return (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
    }
    const char *letter = memchr(letters, at[0], sizeof letters - 1);
    return letter ? controls[letter - letters] : at[0];
}

/* Returns false if a quote is left open, or closes inside the word. */
static bool read_typed_word(const char **in, char **out)
{
    if (**in != '"' && **in != '\'') {
        while (!is_space(**in))
            *(*out)++ = *(*in)++;
        return true;
    }
    char quote = *(*in)++;
    while (**in != quote && **in != '\n') {
        char byte = *(*in)++;
        bool escapes = byte == '\\' && **in != '\n' && (quote == '"' || **in == quote);
        *(*out)++ = escapes ? unescape(in) : byte;
    }
    return *(*in)++ == quote && is_space(**in);
}

static enum parsed_kind split_line(struct parser *parser, struct slice line, struct words *words)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *out = must(buffer_reserve(&parser->unquoted, line.size));
    const char *in = line.data;
    if (line.size > 3 && memcmp(in, byte_order_mark, 3) == 0)
        in += 3;
    for (words->count = 0;; words->count++) {
        while (*in != '\n' && is_space(*in))
            in++;
        if (*in == '\n')
            return words->count ? PARSED_REQUEST : PARSED_NOTHING;
        if (words->count == MOST_WORDS)
            return PARSED_TOO_MANY_WORDS;
        char *start = out;
        if (!read_typed_word(&in, &out))
            return PARSED_BAD_LINE;
        words->at[words->count] = (struct slice){start, (size_t)(out - start)};
    }
}

static struct parsed parse_line(struct parser *parser, struct slice input, uint64_t most_bytes,
                                struct words *words)
{
    size_t reach = MIN(input.size, MAX(most_bytes, parser->searched));
    const char *end = memchr(input.data + parser->searched, '\n', reach - parser->searched);
    parser->searched = 0;
    if (end) {
        struct slice line = {input.data, (size_t)(end + 1 - input.data)};
        return (struct parsed){split_line(parser, line, words), line.size};
    }
    if (reach >= most_bytes) {
        parser->unwanted_line = true;
        return (struct parsed){PARSED_TOO_BIG, reach};
    }
    parser->searched = reach;
    return (struct parsed){.kind = PARSED_PART};
}

struct parsed parser_next(struct parser *parser, struct slice input, uint64_t most_bytes,
                          struct words *words)
{
    if (parser->unquoted.capacity > LONGEST_IDLE_LINE)
        buffer_free(&parser->unquoted);
    if (input.size == 0)
        return (struct parsed){.kind = PARSED_PART};
    if (parser_is_skipping(parser))
        return skip_unwanted(parser, input);
    return (input.data[0] == '*' ? parse_array : parse_line)(parser, input, most_bytes, words);
}

size_t parser_drop(struct parser *parser, struct slice input)
{
    if (input.data[0] == '*')
        return (size_t)resp_read_header(input, &parser->unwanted_words);
    parser->searched = 0;
    parser->unwanted_line = true;
    return 0;
}

bool parser_is_skipping(const struct parser *parser)
{
    return parser->unwanted_words || parser->unwanted_bytes || parser->unwanted_line;
}

void parser_free(struct parser *parser)
{
    buffer_free(&parser->unquoted);
}
