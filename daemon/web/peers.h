/* The HTTP connections: how many there are, and how they end. */
#pragma once

#include "daemon/web/state.h"

struct peer {
    struct web *web;
    struct watch watch;        /* for its leaving, which libmicrohttpd misses during a wait */
    struct exchange *exchange; /* or NULL, between requests */
    bool trusted;              /* has shown a token */
    bool gone;                 /* sends nothing more */
    bool dismissed;            /* closes after the request at hand */
    bool hung_up;              /* no longer counted */
    bool lingers;              /* may still send a body that was refused */
    struct timer reminder, linger_end;
    struct peer *prev, *next;
};

/* libmicrohttpd's MHD_NotifyConnectionCallback. */
void peer_notify(void *web, struct MHD_Connection *connection, void **peer,
                 enum MHD_ConnectionNotificationCode code);
struct peer *peer_of(struct MHD_Connection *connection);
/* After each response. */
void peer_rest(struct peer *peer);

/* Whether one more fits, if need be in place of the oldest that has shown no token. */
bool peers_make_room(struct web *web);
/* Answers BUSY, and closes `fd`. */
void peers_turn_away(struct web *web, int fd);
void peers_dismiss(struct web *web);
void peers_hang_up(struct web *web);
