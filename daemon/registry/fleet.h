/* Follows what the other hosts of a shared store do. `registry->fleet` is NULL without one. */
#pragma once

#include "daemon/registry/state.h"

void fleet_join(struct registry *registry);
/* Takes NULL. */
void fleet_free(struct fleet *fleet);
/* Has the news read again after all that is in the store's hands so far. Does nothing with NULL. */
void fleet_catch_up(struct fleet *fleet);
/* The same, and returns a ticket. fleet_has_news() holds once a reading that began after it has
 * succeeded, which touches the executors that have drains. With NULL it always holds. */
uint64_t fleet_ask_for_news(struct fleet *fleet);
bool fleet_has_news(const struct fleet *fleet, uint64_t ticket);
/* The hosts that hold a lease, as last heard; null with NULL. */
json_t *fleet_hosts_json(const struct fleet *fleet);

/* This machine's name. The caller frees it. */
char *fleet_host_name(void);
