/* A blocking socket or pair of pipes, with buffers. */
#pragma once

#include "common/buffer.h"

struct stream {
    int input, output;
    struct buffer in, out;
};

/* The address is the path of a Unix socket, or a port on the loopback interface. */
struct stream stream_connect(const char *address);
int listen_on_path(const char *path);

/* Reads once. False at the end of the input. */
bool stream_fill(struct stream *stream);
void stream_flush(struct stream *stream);

/* The length of the input up to and including `ending`, or 0 if that has not come yet. */
size_t length_through(struct slice input, const char *ending);

static inline struct slice stream_input(const struct stream *stream)
{
    return (struct slice){stream->in.data, stream->in.size};
}

static inline bool starts_with(struct slice text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* The length of a line that ends in a byte count and `ending`, with that many bytes and `trailer`
 * more; or 0 if they have not all come yet. */
size_t length_of_counted(struct slice input, const char *ending, size_t trailer);
