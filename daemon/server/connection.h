/* Moves one client's bytes between its socket and its session. */
#pragma once

#include "daemon/server/session.h"

struct connection {
    struct caller caller;
    struct session session;
    struct watch watch;
    struct loop_call tend;
    struct timer next_turn;
    struct timer patience;
    enum session_need need;
    bool input_ended;
    bool finishing;
    bool unwritable; /* until epoll says otherwise */
    void (*closed)(struct connection *connection);
    void *owner;
    struct connection *prev, *next; /* the owner's */
};

/* Takes over `fd` and the caller's groups. Once every request has been answered and the client is
 * done, the connection calls `closed` and frees itself; never from inside these functions. */
struct connection *connection_open(const struct services *services, int fd, struct caller caller,
                                   struct budget *budget, uint64_t *claimed_by_user);
/* Serves what the client has sent so far, and no more. */
void connection_finish(struct connection *connection);
/* Sends no more replies. */
void connection_hang_up(struct connection *connection);
