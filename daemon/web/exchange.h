/* One HTTP request, from its headers to its response. */
#pragma once

#include "daemon/web/peers.h"

struct exchange {
    struct peer *peer;
    struct MHD_Connection *connection;
    const char *path; /* lasts as long as the exchange, as does the next */
    struct slice subject;
    const struct route *route;
    struct caller caller;
    struct buffer body;
    uint64_t claim; /* of the budget, for the body */

    struct request request;
    bool asked; /* a command has yet to answer */
    bool suspended;
    uint64_t task;           /* that it is about, once known; or 0 */
    bool waits;              /* for the result, once the task is accepted */
    int64_t wait_timeout_ms; /* or NEVER */
    unsigned status;
    struct MHD_Response *response; /* NULL until it is decided */
};

/* libmicrohttpd's MHD_AccessHandlerCallback and MHD_RequestCompletedCallback. */
enum MHD_Result exchange_advance(void *unused, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **exchange);
void exchange_end(void *unused, struct MHD_Connection *connection, void **exchange,
                  enum MHD_RequestTerminationCode code);

/* After the client has gone: ends its wait, if that can end. */
void exchange_abandon(struct exchange *exchange);

/* NULL if the request has none. */
static inline const char *header_of(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

static inline const struct services *services_of(const struct exchange *exchange)
{
    return exchange->peer->web->services;
}
