#include "client/reply.h"

#include <errno.h>

#include "client/error.h"
#include "common/resp.h"

#define LONGEST_LINE (16 * MIB)

static ssize_t read_line(struct slice input, struct reply *reply)
{
    const char *end = memchr(input.data, '\n', input.size);
    if (!end)
        return input.size < LONGEST_LINE ? 0 : -EPROTO;
    if (end[-1] != '\r')
        return -EPROTO;
    reply->text = (struct slice){input.data + 1, (size_t)(end - input.data) - 2};
    if (input.data[0] == '-')
        reply->code = error_code_of(reply->text);
    reply->is_integer = input.data[0] == ':';
    if (reply->is_integer && !resp_parse_integer(reply->text, &reply->integer))
        return -EPROTO;
    return end - input.data + 1;
}

static ssize_t read_bulk(struct slice input, struct reply *reply)
{
    int64_t size;
    ssize_t header = resp_read_header(input, &size);
    if (header <= 0)
        return header;
    if (size < 0)
        return -EPROTO;
    if (input.size - (size_t)header < (uint64_t)size + 2)
        return 0;
    reply->text = (struct slice){input.data + header, (size_t)size};
    return memcmp(reply->text.data + size, "\r\n", 2) == 0 ? header + size + 2 : -EPROTO;
}

ssize_t reply_read(struct slice input, struct reply *reply)
{
    *reply = (struct reply){0};
    if (input.size == 0)
        return 0;
    switch (input.data[0]) {
    case '+':
    case '-':
    case ':':
        return read_line(input, reply);
    case '$':
        return read_bulk(input, reply);
    default:
        return -EPROTO;
    }
}
