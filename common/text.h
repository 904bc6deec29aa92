/* Showing bytes that users supplied. */
#pragma once

#include "common/buffer.h"

/* Appends `text` so that it is harmless in a log or on a terminal: control characters and bytes
 * that are not UTF-8 become \n, \t, \x1b and so on. */
void text_append_printable(struct buffer *out, struct slice text);

/* Appends `text` as valid UTF-8, with U+FFFD for each byte that is not. */
void text_append_utf8(struct buffer *out, struct slice text);
/* The same, with a space for each control character. */
void text_append_line(struct buffer *out, struct slice text);
