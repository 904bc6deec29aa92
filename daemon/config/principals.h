/* Users and groups, by name or number. */
#pragma once

#include "daemon/config/loader.h"

/* Takes NULL for a key that is absent. */
struct principals read_principals(struct loader *loader, const struct entry *entry);
/* With or without its @; (gid_t)-1 for none. */
gid_t read_group_id(struct loader *loader, const struct entry *entry);
