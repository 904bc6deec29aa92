/* Loads plugins from private copies. The file may then be overwritten without harm, and dlopen(),
 * which knows a library by its path, sees each version as a new one. Nothing is ever unloaded,
 * because a plugin may have left threads or destructors behind; equal files are loaded once. */
#pragma once

#include "client/executor_plugin.h"
#include "common/buffer.h"

struct plugin_loader;

struct plugin_loader *plugin_loader_new(void);
void plugin_loader_free(struct plugin_loader *loader);
/* Any thread. Returns NULL with the reason in `error`. */
const struct executor_plugin *plugin_load(struct plugin_loader *loader, const char *path,
                                          struct buffer *error);
