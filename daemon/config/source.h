/* Loading in two steps, for the watcher, which compares the content in between. */
#pragma once

#include "daemon/config/config.h"

struct config_source {
    int error; /* from file_read() */
    struct buffer content;
};

/* As config_load(), with what was read from `path`. */
struct config *config_parse(const char *path, const struct config_source *source,
                            struct buffer *errors);
