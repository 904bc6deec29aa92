/* What passes between the daemon and systemd. Outside systemd all of this does nothing. There is
 * one manager for the process, so the state is global; loop thread only. */
#pragma once

#include "common/buffer.h"
#include "daemon/base/loop.h"

/* Puts the listening socket that the manager passed in *fd, or -1 if it passed none. Returns false
 * with the reason in `error` if it passed anything but the one socket at `path`. */
bool service_take_socket(const char *path, int *fd, struct buffer *error);

/* From here on the loop feeds the watchdog. */
void service_started(struct loop *loop, size_t executors);
void service_reloading(void);
/* After every load. `refusal` is why the file is not in force, or NULL. */
void service_reloaded(size_t executors, const char *refusal);
/* From here on the loop keeps extending the manager's timeout, as the stop has its own. */
void service_stopping(const char *status);
