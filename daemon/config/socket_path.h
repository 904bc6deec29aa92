/* The socket that a config file names, for clients. The daemon goes on running while its file is
 * broken, so this looks at nothing but that one key. */
#pragma once

#include "common/buffer.h"

/* Sets *socket to a path that the caller frees, or to NULL if the file names none. Returns false,
 * with the reason in `error`, if the file or its `socket` cannot be read. */
bool config_socket_path(const char *config_path, char **socket, struct buffer *error);
