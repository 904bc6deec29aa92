/* What the files of this folder share. */
#pragma once

#include <microhttpd.h>

#include "daemon/server/budget.h"
#include "daemon/web/credentials.h"
#include "daemon/web/web.h"

struct web {
    const struct services *services;
    union tcp_address wanted, bound; /* they differ if the port is 0 */
    struct watch port;               /* its descriptor is -1 while closed */
    struct timer accept_pause, last_call;
    struct credentials credentials;

    struct MHD_Daemon *http; /* or NULL, until a port is first opened */
    struct watch http_events;
    struct timer http_timeout;
    struct loop_call http_turn;

    struct peer *peers; /* oldest first */
    uint64_t peer_count, most_peers;
    struct budget budget; /* for the bodies that are arriving */
    uint64_t claimed;
    struct log_limit log;
};
