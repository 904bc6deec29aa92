/* Characters that come with text from web pages, word processors and input methods, and that look
 * like the YAML that was meant, or like nothing. */
#pragma once

#include "common/buffer.h"

/* Both name the character and its fix, or return NULL if there is none. */
const char *lookalike_in(struct slice text);
const char *lookalike_at_start(struct slice text);
