#pragma once

#include "common/buffer.h"

/* Opens or creates a private file to lock, and the folders on its path. Returns -1 with the reason
 * in `error`. */
int open_lock_file(const char *path, struct buffer *error);
