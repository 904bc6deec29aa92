#include "common/resp.h"

#include <errno.h>

#define LONGEST_HEADER sizeof(":-9223372036854775808\r\n")

void resp_write_header(struct buffer *out, char type, int64_t number)
{
    /* Not printf: this runs once for every task. */
    char line[LONGEST_HEADER];
    char *end = line + sizeof line, *start = end;
    uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
    *--start = '\n';
    *--start = '\r';
    do
        *--start = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (number < 0)
        *--start = '-';
    *--start = type;
    buffer_append(out, start, (size_t)(end - start));
}

void resp_write_bulk(struct buffer *out, struct slice bytes)
{
    resp_write_header(out, '$', (int64_t)bytes.size);
    buffer_append(out, bytes.data, bytes.size);
    buffer_append(out, "\r\n", 2);
}

bool resp_parse_integer(struct slice text, int64_t *number)
{
    bool negative = text.size > 1 && text.data[0] == '-';
    int64_t value = 0;
    for (size_t i = negative; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    if (text.size == 0)
        return false;
    *number = negative ? -value : value;
    return true;
}

ssize_t resp_read_header(struct slice input, int64_t *number)
{
    const char *end = input.size ? memchr(input.data, '\n', MIN(input.size, LONGEST_HEADER)) : NULL;
    if (!end)
        return input.size < LONGEST_HEADER ? 0 : -EPROTO;
    size_t length = (size_t)(end - input.data) + 1;
    if (length < 4 || end[-1] != '\r' ||
        !resp_parse_integer((struct slice){input.data + 1, length - 3}, number))
        return -EPROTO;
    return (ssize_t)length;
}
