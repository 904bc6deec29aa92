#include "common/paths.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The XDG specification says to ignore a relative path. */
static char *below(const char *variable, const char *rest)
{
    const char *folder = secure_getenv(variable);
    char *path;
    if (!folder || folder[0] != '/' || asprintf(&path, "%s/%s", folder, rest) < 0)
        return NULL;
    return path;
}

static char *in_state_folder(const char *in_xdg_folder, const char *in_home)
{
    return below("XDG_STATE_HOME", in_xdg_folder) ?: below("HOME", in_home);
}

#define STATE_FILE(name) in_state_folder("executord/" name, ".local/state/executord/" name)

char *paths_default_socket(void)
{
    if (geteuid() == 0)
        return strdup(SYSTEM_SOCKET_PATH);
    return below("XDG_RUNTIME_DIR", "executord/executord.sock") ?: STATE_FILE("executord.sock");
}

char *paths_default_database(void)
{
    return geteuid() == 0 ? strdup(SYSTEM_DATABASE_PATH) : STATE_FILE("executord.db");
}
