/* Loads the config again when its file changes or someone asks. Reading and parsing happen on the
 * watcher's own thread; the functions and callbacks here run on the loop. */
#pragma once

#include "daemon/base/loop.h"
#include "daemon/config/config.h"

struct config_watcher;

/* Gets either a config, which it then owns, or the errors, which it borrows. `request` is the
 * newest request that was made before the file was read. */
typedef void config_loaded_fn(void *context, struct config *config, const char *errors,
                              uint64_t request);

/* Loads the file for the first time into *config, and watches from that content on. Returns NULL
 * with the reasons in `errors`. */
struct config_watcher *config_watcher_start(struct loop *loop, const char *path,
                                            config_loaded_fn *loaded, void *context,
                                            struct config **config, struct buffer *errors);
/* Asks for a load even if the file looks unchanged. Returns the request's number, from 1 up. */
uint64_t config_watcher_request(struct config_watcher *watcher);
/* For after the loop's last turn. Takes NULL. */
void config_watcher_free(struct config_watcher *watcher);
