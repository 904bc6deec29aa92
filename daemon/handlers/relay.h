/* One thread that copies what workers print to the log, a line at a time. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

struct relay;
struct relay_stream;

/* Returns NULL with the reason in `error`. */
struct relay *relay_new(struct buffer *error);
/* After every stream is released. Logs what is still unread. Takes NULL. */
void relay_free(struct relay *relay);

/* Any thread. Takes over `fd`, a pipe that does not block, and reads it until end of file, even
 * after the stream is released. Returns NULL with errno set. */
struct relay_stream *relay_add(struct relay *relay, int fd, const char *executor, pid_t pid);
/* Appends the end of what has been written so far. */
void relay_stream_tail(struct relay_stream *stream, struct buffer *out);
/* Takes NULL. */
void relay_stream_release(struct relay_stream *stream);
