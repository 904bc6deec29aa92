#include "cli/input.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cli/report.h"
#include "daemon/base/memory.h"

#define READ_SIZE (256 * KIB)
#define LARGEST_PAYLOAD (512 * MIB) /* no daemon's max_payload is higher */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

ssize_t input_read(struct buffer *input)
{
    if (input->size > LARGEST_PAYLOAD) {
        report("TOOBIG a payload on standard input is longer than 512MiB");
        return -1;
    }
    char *room = must(buffer_reserve(input, READ_SIZE));
    ssize_t size;
    /* Whoever shares the descriptor may have made it non-blocking. */
    while ((size = read(STDIN_FILENO, room, READ_SIZE)) < 0 && errno == EAGAIN)
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    if (size < 0)
        report("cannot read standard input: %s", strerror(errno));
    else
        input->size += (size_t)size;
    return size;
}

static void wait_for_line(struct line_reader *reader)
{
    struct buffer *input = &reader->input;
    while (!reader->whole && !reader->ended) {
        size_t searched = input->size;
        ssize_t size = input_read(input);
        reader->ended = size <= 0;
        reader->failed = size < 0;
        const char *last = size > 0 ? memrchr(input->data + searched, '\n', (size_t)size) : NULL;
        if (last)
            reader->whole = (size_t)(last - input->data) + 1;
        else if (size == 0)
            reader->whole = input->size;
    }
}

static struct slice take(struct line_reader *reader, size_t size)
{
    struct slice taken = {reader->input.data, size};
    buffer_consume(&reader->input, size); /* the bytes stay where they are until the next read */
    reader->whole -= size;
    return taken;
}

static struct slice take_line(struct line_reader *reader)
{
    const char *end = memchr(reader->input.data, '\n', reader->whole);
    if (!end)
        return take(reader, reader->whole);
    struct slice line = take(reader, (size_t)(end - reader->input.data) + 1);
    line.size -= line.size > 1 && end[-1] == '\r' ? 2 : 1;
    return line;
}

static bool begins_with(const struct line_reader *reader, const char *mark)
{
    return reader->whole >= strlen(mark) && memcmp(reader->input.data, mark, strlen(mark)) == 0;
}

/* For input that would be cut into the wrong payloads. */
static const char *why_not_lines(const struct line_reader *reader)
{
    const char *text = reader->input.data;
    if (begins_with(reader, "\xff\xfe") || begins_with(reader, "\xfe\xff"))
        return "standard input is UTF-16; pipe it through: iconv -f UTF-16 -t UTF-8";
    if (reader->whole && !memchr(text, '\n', reader->whole) && memchr(text, '\r', reader->whole))
        return "the lines of standard input end in CR alone; pipe it through: tr '\\r' '\\n'";
    return NULL;
}

static void start(struct line_reader *reader)
{
    const char *mistake = why_not_lines(reader);
    reader->started = true;
    if (mistake) {
        report("%s", mistake);
        reader->whole = 0;
        reader->ended = reader->failed = true;
    } else if (begins_with(reader, BYTE_ORDER_MARK)) {
        take(reader, strlen(BYTE_ORDER_MARK));
    }
}

size_t input_read_lines(struct line_reader *reader, struct slice *lines, size_t most)
{
    wait_for_line(reader);
    if (!reader->started)
        start(reader);
    size_t count = 0;
    while (count < most && reader->whole)
        lines[count++] = take_line(reader);
    return count;
}
