/* A client and the connections that it lends to calling threads. */
#pragma once

#include "client/address.h"

struct connection {
    int fd;      /* -1 until connected, and again after a fork */
    bool proven; /* the daemon has served it, so it was not turned away on arrival */
    struct buffer input, output;
    struct connection *next_idle;
    struct connection *prev, *next; /* all connections of the process */
};

/* Only `idle` and address.chosen change after executor_client_new(). */
struct executor_client {
    struct address address;
    int64_t timeout_ms;
    int64_t parent; /* from the environment, or 0 */
    struct connection *idle;
};

/* Lends an idle connection, or a new one that is not connected yet. NULL if memory ran out. */
struct connection *connection_borrow(executor_client *client);
/* Connects, or says why not in `problem`. */
bool connection_open(struct connection *connection, executor_client *client, int64_t deadline_ns,
                     struct buffer *problem);
/* Takes back a connection that has no request under way. */
void connection_return(struct connection *connection, executor_client *client);
/* Leaves it as a new one, which may be opened again. */
void connection_close(struct connection *connection);
void connection_destroy(struct connection *connection);

/* Takes what a call that opens a descriptor returned, and gives a descriptor or a negative errno.
 * Never 0, 1 or 2: in a program that closed those, what it prints would be taken for requests. */
int descriptor_above_stdio(int fd);
