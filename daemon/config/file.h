/* Reading the config file and the files that it names. */
#pragma once

#include "common/buffer.h"

#define LARGEST_FILE (4 * MIB)

/* Fills an empty buffer. Returns 0 or a negative errno: -EFBIG past LARGEST_FILE, and -ENODEV
 * for a pipe or device, which could keep the reader waiting. */
int file_read(const char *path, struct buffer *content);
/* What went wrong, and the fix. */
const char *file_error_text(int error);
/* The content as a string, without a UTF-8 byte order mark; NULL if it holds a NUL. */
const char *file_text(struct buffer *content);

/* The caller frees these results. Symlinks and ".." stay as they are. */
char *path_join(const char *folder, const char *path);
/* NULL, with errno set, if the working folder is needed and gone. */
char *path_absolute(const char *path);
char *path_folder(const char *absolute);
