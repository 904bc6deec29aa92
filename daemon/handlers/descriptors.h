#pragma once

#include <stdbool.h>

#include "common/buffer.h"

/* Closes *fd unless it is -1, and sets it to -1. Keeps errno. */
void fd_close(int *fd);

/* These return false or -1 with errno set. The daemon's end of a pipe does not block. */
bool pipe_to_child(int *own_end, int *child_end);
bool pipe_from_child(int *own_end, int *child_end);
int memory_file_new(const char *name, struct slice content);

/* How many bytes are in the pipe; either end will do. */
size_t pipe_unread(int fd);
