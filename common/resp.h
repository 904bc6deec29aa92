/* RESP framing, shared by the daemon and the client library. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/buffer.h"

/* Appends a line such as ":42", "$5" or "*3". */
void resp_write_header(struct buffer *out, char type, int64_t number);
void resp_write_bulk(struct buffer *out, struct slice bytes);

/* Reads a line of one type byte and a number. Returns its length, 0 if it is not complete yet,
 * or -EPROTO. */
ssize_t resp_read_header(struct slice input, int64_t *number);

/* Reads a whole slice as a decimal integer. */
bool resp_parse_integer(struct slice text, int64_t *number);
