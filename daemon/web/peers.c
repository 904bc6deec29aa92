#include "daemon/web/peers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/web/exchange.h"

#define LINGER (5 * SECOND)
#define REMINDER_INTERVAL (50 * MILLISECOND)

static struct loop *loop_of(const struct peer *peer)
{
    return peer->web->services->loop;
}

static void uncount(struct peer *peer)
{
    peer->web->peer_count -= !peer->hung_up;
    peer->hung_up = true;
}

static void peer_free(struct peer *peer)
{
    uncount(peer);
    DL_DELETE(peer->web->peers, peer);
    free(peer);
}

static void end_lingering(struct timer *timer)
{
    struct peer *peer = CONTAINER_OF(timer, struct peer, linger_end);
    timer_set(loop_of(peer), timer, NEVER);
    loop_unwatch(loop_of(peer), &peer->watch);
    close(peer->watch.fd);
    peer_free(peer);
}

static void drop_input(struct watch *watch, UNUSED uint32_t events)
{
    ssize_t size = recv(watch->fd, NULL, MIB, MSG_TRUNC);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        end_lingering(&CONTAINER_OF(watch, struct peer, watch)->linger_end);
}

/* Closing a socket with unread input resets it, and a client that is still sending would get an
 * error in place of the response. So a copy of the descriptor drops input for a while. */
static void linger(struct peer *peer)
{
    peer->watch = (struct watch){drop_input, .fd = fcntl(peer->watch.fd, F_DUPFD_CLOEXEC, 0)};
    peer->linger_end.fire = end_lingering;
    timer_set(loop_of(peer), &peer->linger_end, loop_now(loop_of(peer)) + LINGER);
    if (loop_watch(loop_of(peer), &peer->watch, EPOLLIN) < 0)
        end_lingering(&peer->linger_end);
}

/* libmicrohttpd's epoll is edge-triggered, so it misses an end of input that comes together with
 * the last bytes of an unfinished request. shutdown() makes another edge. */
static void remind_of_end(struct timer *timer)
{
    struct peer *peer = CONTAINER_OF(timer, struct peer, reminder);
    shutdown(peer->watch.fd, SHUT_RD);
    timer_set(loop_of(peer), timer, loop_now(loop_of(peer)) + REMINDER_INTERVAL);
}

static void note_leaving(struct watch *watch, UNUSED uint32_t events)
{
    struct peer *peer = CONTAINER_OF(watch, struct peer, watch);
    loop_unwatch(loop_of(peer), watch);
    peer->gone = true;
    timer_set(loop_of(peer), &peer->reminder, loop_now(loop_of(peer)) + REMINDER_INTERVAL);
    if (peer->exchange)
        exchange_abandon(peer->exchange);
}

static void hang_up(struct peer *peer)
{
    uncount(peer);
    peer->lingers = false;
    shutdown(peer->watch.fd, SHUT_RDWR);
}

static struct peer *peer_new(struct web *web, struct MHD_Connection *connection)
{
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct peer *peer = NEW(struct peer);
    *peer = (struct peer){web, .watch = {note_leaving, fd}, .reminder.fire = remind_of_end};
    DL_APPEND(web->peers, peer);
    web->peer_count++;
    if (loop_watch(loop_of(peer), &peer->watch, EPOLLRDHUP) < 0)
        hang_up(peer);
    return peer;
}

void peer_notify(void *web, struct MHD_Connection *connection, void **context,
                 enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *context = peer_new(web, connection);
        return;
    }
    struct peer *peer = *context;
    loop_unwatch(loop_of(peer), &peer->watch);
    timer_set(loop_of(peer), &peer->reminder, NEVER);
    if (peer->lingers)
        linger(peer);
    else
        peer_free(peer);
}

struct peer *peer_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void peer_rest(struct peer *peer)
{
    /* A request that has arrived already is still served. */
    if (peer->dismissed && !peer->lingers)
        shutdown(peer->watch.fd, SHUT_RD);
}

bool peers_make_room(struct web *web)
{
    for (struct peer *each = web->peers; each && web->peer_count >= web->most_peers;
         each = each->next)
        if (!each->trusted)
            hang_up(each);
    return web->peer_count < web->most_peers;
}

void peers_turn_away(struct web *web, int fd)
{
    static const char body[] = "{\"code\":\"BUSY\",\"error\":\"too many HTTP connections\"}\n";
    log_limited(&web->log, "refused an HTTP connection: there are %ju already",
                (uintmax_t)web->peer_count);
    recv(fd, NULL, MIB, MSG_TRUNC);
    dprintf(fd,
            "HTTP/1.1 429 Too Many Requests\r\nConnection: close\r\nRetry-After: 1\r\n"
            "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
            strlen(body), body);
    close(fd);
}

void peers_dismiss(struct web *web)
{
    for (struct peer *each = web->peers; each; each = each->next) {
        each->dismissed = true;
        if (!each->exchange)
            peer_rest(each);
    }
}

void peers_hang_up(struct web *web)
{
    for (struct peer *each = web->peers; each; each = each->next)
        hang_up(each);
}
