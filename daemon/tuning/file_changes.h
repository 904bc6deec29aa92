/* What a config file changes. */
#pragma once

#include "daemon/registry/state.h"

/* Call just before `config` comes into force: records its changes as a revision, and ends the
 * overrides that it has had a newer word on. `caller` may be NULL. */
void file_changes_record(struct registry *registry, const struct config *config,
                         const struct caller *caller);
