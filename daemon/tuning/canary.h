/* Which instances try new settings, and how they fare beside the rest. */
#pragma once

#include "daemon/registry/instances.h"

/* Takes a share such as 25%, or instances' names or pids with commas between. Returns the members,
 * or NULL with the reason in `error`. */
json_t *canary_choose(const struct executor *executor, const char *choice, struct buffer *error);
bool canary_includes(const struct instance *instance);
/* That of one of its members. */
struct pending canary_pending(const struct executor *executor);
/* Null if there is no canary. */
json_t *canary_json(const struct executor *executor);
