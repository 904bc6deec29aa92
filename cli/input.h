/* Payloads from standard input. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

/* Waits for input and appends what there is. The buffer must hold no more than the start of one
 * payload. Returns the number of bytes, 0 at the end, or -1 after reporting an error. */
ssize_t input_read(struct buffer *input);

/* Start with a zeroed one, and free `input`. */
struct line_reader {
    struct buffer input;
    size_t whole; /* bytes at the front that are complete lines */
    bool started, ended, failed;
};

/* Gives the lines that have arrived, up to `most`, and waits only if there is none. They come
 * without LF or CRLF, and are valid until the next call. Returns 0 at the end or after an error. */
size_t input_read_lines(struct line_reader *reader, struct slice *lines, size_t most);
