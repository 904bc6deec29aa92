/* Puts each new load of the config file in force, and answers those who asked for one. */
#pragma once

#include "daemon/server/commands.h"

struct reloader;

/* Loads the file into *config. Returns NULL with the reasons in `errors`. `services` must be
 * complete before the loop turns. */
struct reloader *reloader_start(const struct services *services, const char *path,
                                struct config **config, struct buffer *errors);
/* `request` may be NULL. */
void reloader_ask(struct reloader *reloader, struct request *request);
const char *reloader_path(const struct reloader *reloader);
/* For after the loop's last turn. Takes NULL. */
void reloader_free(struct reloader *reloader);

/* Joins a config's errors with " | ", putting `label` for the first `skipped` bytes of each. */
char *errors_on_one_line(const char *errors, size_t skipped, const char *label);
