/* Follows what the other hosts of a shared store do. `registry->fleet` is NULL without one. */
#pragma once

#include "daemon/registry/state.h"

void fleet_join(struct registry *registry);
/* Takes NULL. */
void fleet_free(struct fleet *fleet);
/* Has the news read again after all that is in the store's hands so far. Does nothing with NULL. */
void fleet_catch_up(struct fleet *fleet);
/* The hosts that hold a lease, as last heard; null with NULL. */
json_t *fleet_hosts_json(const struct fleet *fleet);

/* This machine's name. The caller frees it. */
char *fleet_host_name(void);
