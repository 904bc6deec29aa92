/* The port, and libmicrohttpd's turns in the daemon's loop. The port is not the library's, so that
 * it can move while requests wait. */
#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/web/exchange.h"
#include "daemon/web/peers.h"

#define ACCEPTS_PER_TURN 64
#define ACCEPT_PAUSE (100 * MILLISECOND)
#define LAST_READS (2 * SECOND)
#define IDLE_SECONDS 60u
#define MOST_PEERS 1024

static void take_turn(struct loop_call *call)
{
    struct web *web = CONTAINER_OF(call, struct web, http_turn);
    struct loop *loop = web->services->loop;
    MHD_UNSIGNED_LONG_LONG ms;
    MHD_run(web->http);
    /* Never due in this turn of the loop, so that others get theirs. */
    timer_set(loop, &web->http_timeout,
              MHD_get_timeout(web->http, &ms) == MHD_YES
                  ? loop_now(loop) + 1 + (int64_t)ms * MILLISECOND
                  : NEVER);
}

static void http_ready(struct watch *watch, UNUSED uint32_t events)
{
    struct web *web = CONTAINER_OF(watch, struct web, http_events);
    loop_defer(web->services->loop, &web->http_turn);
}

static void http_timed_out(struct timer *timer)
{
    struct web *web = CONTAINER_OF(timer, struct web, http_timeout);
    loop_defer(web->services->loop, &web->http_turn);
}

static bool start_http(struct web *web, struct buffer *error)
{
    /* peers.c limits the connections. */
    web->http =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET, 0,
                         NULL, NULL, exchange_advance, NULL, MHD_OPTION_NOTIFY_COMPLETED,
                         exchange_end, NULL, MHD_OPTION_NOTIFY_CONNECTION, peer_notify, web,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_CONNECTION_LIMIT,
                         (unsigned)INT_MAX, MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_END);
    if (web->http) {
        web->http_events.fd = MHD_get_daemon_info(web->http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
        if (loop_watch(web->services->loop, &web->http_events, EPOLLIN) == 0)
            return true;
    }
    buffer_printf(error, "cannot start the HTTP server: %m");
    MHD_stop_daemon(web->http);
    web->http = NULL;
    return false;
}

static bool accept_one(struct web *web)
{
    union tcp_address from;
    socklen_t size = sizeof from;
    int fd = accept4(web->port.fd, &from.any, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return false;
    if (peers_make_room(web))
        MHD_add_connection(web->http, fd, &from.any, size);
    else
        peers_turn_away(web, fd);
    loop_defer(web->services->loop, &web->http_turn);
    return true;
}

static void accept_some(struct watch *watch, UNUSED uint32_t events)
{
    struct web *web = CONTAINER_OF(watch, struct web, port);
    struct loop *loop = web->services->loop;
    int accepted = 0;
    while (accepted < ACCEPTS_PER_TURN && accept_one(web))
        accepted++;
    if (accepted == ACCEPTS_PER_TURN || errno == EAGAIN || errno == ECONNABORTED)
        return;
    /* The port stays readable, so the loop would spin. */
    log_limited(&web->log, "cannot accept an HTTP connection: %s", strerror(errno));
    loop_watch(loop, watch, 0);
    timer_set(loop, &web->accept_pause, loop_now(loop) + ACCEPT_PAUSE);
}

static void resume_accepting(struct timer *timer)
{
    struct web *web = CONTAINER_OF(timer, struct web, accept_pause);
    loop_watch(web->services->loop, &web->port, EPOLLIN);
}

static void close_port(struct web *web)
{
    timer_set(web->services->loop, &web->accept_pause, NEVER);
    loop_unwatch(web->services->loop, &web->port);
    if (web->port.fd >= 0)
        close(web->port.fd);
    web->port.fd = -1;
}

/* Connections inherit the probes, which end the wait of a client whose host has vanished. */
static bool set_options(int fd)
{
    static const int options[][3] = {
        {SOL_SOCKET, SO_REUSEADDR, 1},
        {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, IDLE_SECONDS},
        {IPPROTO_TCP, TCP_KEEPINTVL, 10},
        {IPPROTO_TCP, TCP_KEEPCNT, 6},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int)) < 0)
            return false;
    return true;
}

static bool open_port(struct web *web, union tcp_address address, struct buffer *error)
{
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t size = sizeof address;
    web->port.fd = fd;
    if (fd >= 0 && set_options(fd) && bind(fd, &address.any, size) == 0 &&
        listen(fd, SOMAXCONN) == 0 && getsockname(fd, &address.any, &size) == 0 &&
        loop_watch(web->services->loop, &web->port, EPOLLIN) == 0) {
        web->bound = address;
        return true;
    }
    const char *cause = strerror(errno);
    char *text = tcp_address_text(&address);
    buffer_printf(error, "cannot listen on %s: %s; change `listen`\n", text, cause);
    free(text);
    close_port(web);
    return false;
}

static void announce(const struct web *web)
{
    char *text = tcp_address_text(&web->bound);
    log_info("the console and the API are on http://%s; `executorctl console` prints a login link",
             text);
    if (!tcp_address_is_loopback(&web->bound))
        log_warning("other hosts can reach %s, and tokens and payloads cross the network in plain "
                    "text; consider 127.0.0.1 behind a TLS proxy or an SSH tunnel",
                    text);
    free(text);
}

/* The old port closes first, since the new address may overlap it. */
static bool move_port(struct web *web, const struct config *config, struct buffer *error)
{
    if (!credentials_load(&web->credentials, config->state_path, error) ||
        (!web->http && !start_http(web, error)))
        return false;
    bool was_open = web->port.fd >= 0;
    close_port(web);
    if (open_port(web, config->listen, error)) {
        announce(web);
        return true;
    }
    if (was_open && !open_port(web, web->bound, error))
        web->wanted = (union tcp_address){0};
    error->size--; /* the last newline */
    return false;
}

bool web_follow(struct web *web, const struct config *config, struct buffer *error)
{
    if (tcp_address_equal(&config->listen, &web->wanted))
        return true;
    if (config->listen.any.sa_family == AF_UNSPEC)
        close_port(web);
    else if (!move_port(web, config, error))
        return false;
    web->wanted = config->listen;
    peers_dismiss(web);
    return true;
}

static void hang_up_on_all(struct timer *timer)
{
    peers_hang_up(CONTAINER_OF(timer, struct web, last_call));
}

struct web *web_new(const struct services *services)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    struct web *web = NEW(struct web);
    *web = (struct web){
        .services = services,
        .port = {accept_some, .fd = -1},
        .accept_pause.fire = resume_accepting,
        .last_call.fire = hang_up_on_all,
        .http_events.ready = http_ready,
        .http_timeout.fire = http_timed_out,
        .http_turn.run = take_turn,
        /* Half of what the Unix socket's connections leave for the handlers and the database. */
        .most_peers = MIN(MOST_PEERS, files.rlim_cur / 8),
    };
    return web;
}

void web_finish(struct web *web)
{
    struct loop *loop = web->services->loop;
    for (uint64_t i = 0; i < web->most_peers && web->port.fd >= 0 && accept_one(web); i++)
        continue;
    close_port(web);
    peers_dismiss(web);
    timer_set(loop, &web->last_call, loop_now(loop) + LAST_READS);
}

bool web_has_connections(const struct web *web)
{
    return web->peers != NULL;
}

void web_free(struct web *web)
{
    if (!web)
        return;
    close_port(web);
    MHD_stop_daemon(web->http);
    credentials_free(&web->credentials);
    free(web);
}
