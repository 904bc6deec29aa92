#include "daemon/server/connection.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/base/log.h"

#define READ_SIZE (64 * KIB)
#define LARGEST_IDLE_BUFFER (256 * KIB)
/* For a client that has reached MOST_UNREAD, and might otherwise wait in write() for ever. */
#define PATIENCE (30 * SECOND)

static struct loop *loop_of(const struct connection *connection)
{
    return connection->session.services->loop;
}

void connection_hang_up(struct connection *connection)
{
    if (connection->caller.gone)
        return;
    connection->caller.gone = true;
    /* What it has sent is still served. That is read without epoll, which would never rest. */
    loop_unwatch(loop_of(connection), &connection->watch);
    shutdown(connection->watch.fd, SHUT_RDWR);
    replies_abandon(&connection->session.replies);
    loop_defer(loop_of(connection), &connection->tend);
}

void connection_finish(struct connection *connection)
{
    connection->finishing = true;
    shutdown(connection->watch.fd, SHUT_RD);
}

static bool wants_input(const struct connection *connection)
{
    return !connection->input_ended && !connection->session.ended &&
           (connection->need == SESSION_NEEDS_INPUT || connection->session.input.size < READ_SIZE);
}

static void receive(struct connection *connection)
{
    struct buffer *input = &connection->session.input;
    char *room = must(buffer_reserve(input, READ_SIZE));
    ssize_t size = read(connection->watch.fd, room, MIN(buffer_room(input), LARGEST_IDLE_BUFFER));
    if (size > 0)
        input->size += (size_t)size;
    else if (size == 0 || errno != EAGAIN)
        connection->input_ended = true;
}

static void transmit(struct connection *connection)
{
    struct buffer *output = &connection->session.replies.output;
    if (output->failed)
        out_of_memory();
    if (output->size == 0 || (connection->unwritable && !connection->caller.gone))
        return;
    ssize_t size = send(connection->watch.fd, output->data, output->size, MSG_NOSIGNAL);
    if (size < 0 && errno != EAGAIN) {
        connection_hang_up(connection);
        size = (ssize_t)output->size;
    }
    if (size > 0) {
        buffer_consume(output, (size_t)size);
        timer_set(loop_of(connection), &connection->patience, NEVER);
    }
    connection->unwritable = output->size > 0;
}

/* Gives back what a large request or reply has left, even if a few bytes follow it. */
static void trim(struct buffer *buffer, size_t expected)
{
    if (buffer->capacity <= LARGEST_IDLE_BUFFER + 4 * MAX(buffer->size, expected))
        return;
    struct buffer rest = {0};
    buffer_append(&rest, buffer->data, buffer->size);
    if (rest.failed || buffer->failed)
        out_of_memory();
    buffer_free(buffer);
    *buffer = rest;
}

static bool is_done(const struct connection *connection)
{
    const struct session *session = &connection->session;
    bool asked_all =
        session->ended || (connection->input_ended && connection->need == SESSION_NEEDS_INPUT);
    return asked_all && !session->replies.pending && session->replies.output.size == 0;
}

static void close_connection(struct connection *connection)
{
    struct loop *loop = loop_of(connection);
    loop_unwatch(loop, &connection->watch);
    loop_cancel_deferred(loop, &connection->tend);
    timer_set(loop, &connection->next_turn, NEVER);
    timer_set(loop, &connection->patience, NEVER);
    close(connection->watch.fd);
    session_free(&connection->session);
    connection->closed(connection);
    free(connection->caller.groups);
    free(connection);
}

static void await_more(struct connection *connection)
{
    struct loop *loop = loop_of(connection);
    bool reads = wants_input(connection), gone = connection->caller.gone;
    if (connection->need == SESSION_NEEDS_A_TURN || (gone && reads))
        timer_advance(loop, &connection->next_turn, loop_now(loop) + 1);
    if (gone)
        return;
    if (connection->unwritable && !reads && !connection->input_ended &&
        replies_are_full(&connection->session.replies))
        timer_advance(loop, &connection->patience, loop_now(loop) + PATIENCE);
    uint32_t events = (reads ? EPOLLIN : 0) | (connection->unwritable ? EPOLLOUT : 0);
    if (loop_watch(loop, &connection->watch, events) < 0)
        connection_hang_up(connection);
}

static void tend(struct loop_call *call)
{
    struct connection *connection = CONTAINER_OF(call, struct connection, tend);
    struct session *session = &connection->session;
    /* Sending comes first, since it makes room. Whatever is answered next defers this again. */
    transmit(connection);
    if (!connection->next_turn.armed)
        connection->need = session_advance(session);
    if (connection->input_ended && connection->need == SESSION_NEEDS_INPUT)
        session_end_input(session, connection->finishing);
    if (is_done(connection)) {
        close_connection(connection);
        return;
    }
    trim(&session->input, session->claim);
    trim(&session->replies.output, 0);
    await_more(connection);
}

static void take_turn(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, next_turn);
    if (connection->caller.gone && wants_input(connection))
        receive(connection);
    loop_defer(loop_of(connection), &connection->tend);
}

static void lose_patience(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, patience);
    log_warning(
        "closing a connection of user %u, which has left %zu MiB of replies unread for %d s",
        connection->caller.uid, MOST_UNREAD / MIB, (int)(PATIENCE / SECOND));
    connection->session.ended = true;
    connection_hang_up(connection);
}

static void ready(struct watch *watch, uint32_t events)
{
    struct connection *connection = CONTAINER_OF(watch, struct connection, watch);
    if (events & EPOLLOUT)
        connection->unwritable = false;
    if (events & EPOLLIN)
        receive(connection);
    if (events & (EPOLLHUP | EPOLLERR))
        connection_hang_up(connection);
    loop_defer(loop_of(connection), &connection->tend);
}

struct connection *connection_open(const struct services *services, int fd, struct caller caller,
                                   struct budget *budget, uint64_t *claimed_by_user)
{
    struct connection *connection = must(malloc(sizeof *connection));
    *connection = (struct connection){
        .caller = caller,
        .session = {.services = services,
                    .account = {services->registry, &connection->caller, budget, claimed_by_user},
                    .replies = {&connection->caller, services->loop, .changed = &connection->tend}},
        .watch = {.ready = ready, .fd = fd},
        .tend.run = tend,
        .next_turn.fire = take_turn,
        .patience.fire = lose_patience,
    };
    loop_defer(services->loop, &connection->tend);
    return connection;
}
