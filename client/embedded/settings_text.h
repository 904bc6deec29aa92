/* Reading a pool's settings. On failure both leave `settings` alone and append to `error`, or set
 * error->failed if memory ran out. */
#pragma once

#include "common/buffer.h"
#include "common/settings.h"

/* Lines of key=value. A key that this library does not know is skipped. */
bool settings_from_daemon(struct slice text, uint32_t cpus, struct settings *settings,
                          struct buffer *error);
/* Words: perhaps a built-in type, then any number of key=value. */
bool settings_from_caller(const char *text, uint32_t cpus, struct settings *settings,
                          struct buffer *error);
