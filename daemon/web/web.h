/* What `listen` opens: the JSON API, the console, /metrics and /healthz. Loop thread only. */
#pragma once

#include "daemon/server/commands.h"

struct web;

/* Opens nothing yet. `services` must be complete before the loop turns. */
struct web *web_new(const struct services *services);
/* Opens, moves or closes the port, as the config says. On failure, leaves all as it was and
 * gives the reason in `error`. */
bool web_follow(struct web *web, const struct config *config, struct buffer *error);
/* Stops listening, and closes each connection once it has its response, or very soon anyway. */
void web_finish(struct web *web);
bool web_has_connections(const struct web *web);
/* For one without connections. Takes NULL. */
void web_free(struct web *web);
