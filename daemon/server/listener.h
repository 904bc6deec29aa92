/* The socket's file. */
#pragma once

#include "daemon/config/config.h"

struct listener {
    int fd;
    int lock;
    char *path;     /* NULL once it is unlinked */
    bool activated; /* systemd's: the file stays, and who waits on it meets the next daemon */
};

/* Replaces a socket that a dead daemon left, and nothing else. Returns false with the reason in
 * `error`; close the listener either way. */
bool listener_open(struct listener *listener, const struct config *config, struct buffer *error);
bool listener_set_group(const struct listener *listener, gid_t group, struct buffer *error);
void listener_unlink(struct listener *listener);
void listener_close(struct listener *listener);
