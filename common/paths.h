/* Where the socket and the database are when nobody says. */
#pragma once

#define SYSTEM_SOCKET_PATH "/run/executord/executord.sock"
#define SYSTEM_DATABASE_PATH "/var/lib/executord/executord.db"

/* The calling user's defaults: the system's for root, the XDG folders for others. The caller
 * frees the result, which is NULL if memory ran out or the user has no home. */
char *paths_default_socket(void);
char *paths_default_database(void);
