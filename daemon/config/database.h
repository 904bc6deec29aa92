/* The key `database`: a path, or a PostgreSQL URL, which may hold a password. */
#pragma once

#include "daemon/config/loader.h"

/* Sets the config's `database`, and for a URL its `database_url`. */
void read_database(struct loader *loader, const struct entry *entry);
