/* Accepts connections on the Unix socket, and knows who each caller is. Loop thread only. */
#pragma once

#include "daemon/server/commands.h"

struct server;

/* Listens at once, so clients that come early wait rather than fail. `services` must be complete
 * before the loop turns. Returns NULL with the reason in `error`. */
struct server *server_new(const struct services *services, const struct config *config,
                          pid_t handlers_session, struct buffer *error);
/* Follows a reload that changed `socket_group`. */
void server_set_group(struct server *server, gid_t group);
/* Stops listening, and closes each connection once it has its replies, or very soon anyway. */
void server_finish(struct server *server);
bool server_has_connections(const struct server *server);
/* For one without connections. Takes NULL. */
void server_free(struct server *server);
