#include "daemon/server/server.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/server/connection.h"
#include "daemon/server/listener.h"

#define ACCEPTS_PER_TURN 64
#define ACCEPT_PAUSE (100 * MILLISECOND)
#define LAST_READS (2 * SECOND)

struct user {
    uid_t uid;
    uint64_t connections;
    uint64_t claimed; /* of the budget */
    UT_hash_handle hh;
};

struct server {
    const struct services *services;
    struct listener listener;
    gid_t group;
    struct watch watch;
    struct timer timer;
    pid_t handlers_session;
    uint64_t descriptors; /* the process's limit */
    struct connection *connections;
    uint64_t connection_count;
    struct user *users; /* those with connections */
    struct budget budget;
    struct log_limit log;
};

static bool identify(const struct server *server, int fd, struct caller *caller)
{
    struct ucred peer;
    socklen_t size = sizeof peer, groups_size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &groups_size);
    *caller = (struct caller){
        .uid = peer.uid, .pid = peer.pid, .group_count = groups_size / sizeof(gid_t) + 1};
    caller->groups = NEW_ARRAY(gid_t, caller->group_count);
    caller->groups[0] = peer.gid;
    if (peer.pid > 0 && getsid(peer.pid) == server->handlers_session)
        caller->handler_group = MAX(getpgid(peer.pid), 0);
    return !groups_size ||
           getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, caller->groups + 1, &groups_size) == 0;
}

static struct user *find_user(const struct server *server, uid_t uid)
{
    struct user *user;
    HASH_FIND(hh, server->users, &uid, sizeof uid, user);
    return user;
}

/* Of the descriptors, one user may have a quarter and all users half. Admins may go on to three
 * quarters, and the rest is for the handlers and the database. */
static const char *why_no_room(const struct server *server, const struct caller *caller)
{
    const struct registry *registry = server->services->registry;
    bool admin = registry_is_admin(registry, caller);
    const struct user *user = admin ? NULL : find_user(server, caller->uid);
    if (user && user->connections >= registry_config(registry)->max_connections_per_user)
        return "this user has too many connections (max_connections_per_user)";
    if ((user && user->connections >= server->descriptors / 4) ||
        server->connection_count >= server->descriptors / 4 * (admin ? 3 : 2))
        return "too many connections for the daemon's limit on open files";
    return NULL;
}

static void closed(struct connection *connection)
{
    struct server *server = connection->owner;
    struct user *user = find_user(server, connection->caller.uid);
    registry_caller_left(server->services->registry, &connection->caller);
    DL_DELETE(server->connections, connection);
    server->connection_count--;
    if (--user->connections == 0) {
        HASH_DEL(server->users, user);
        free(user);
    }
}

static void add_connection(struct server *server, int fd, struct caller caller)
{
    struct user *user = find_user(server, caller.uid);
    if (!user) {
        user = NEW(struct user);
        user->uid = caller.uid;
        HASH_ADD(hh, server->users, uid, sizeof user->uid, user);
    }
    user->connections++;
    server->connection_count++;
    struct connection *connection =
        connection_open(server->services, fd, caller, &server->budget, &user->claimed);
    connection->owner = server;
    connection->closed = closed;
    DL_APPEND(server->connections, connection);
}

static bool accept_one(struct server *server)
{
    int fd = accept4(server->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return false;
    struct caller caller = {0};
    const char *refusal =
        identify(server, fd, &caller) ? why_no_room(server, &caller) : "cannot tell who is calling";
    if (!refusal) {
        add_connection(server, fd, caller);
        return true;
    }
    log_limited(&server->log, "refused a connection of user %u: %s", caller.uid, refusal);
    dprintf(fd, "-BUSY %s\r\n", refusal);
    close(fd);
    free(caller.groups);
    return true;
}

static void resume_accepting(struct timer *timer)
{
    struct server *server = CONTAINER_OF(timer, struct server, timer);
    loop_watch(server->services->loop, &server->watch, EPOLLIN);
}

static void accept_some(struct watch *watch, UNUSED uint32_t events)
{
    struct server *server = CONTAINER_OF(watch, struct server, watch);
    struct loop *loop = server->services->loop;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        if (accept_one(server))
            continue;
        if (errno == EAGAIN || errno == ECONNABORTED)
            return;
        /* The listener stays readable, so the loop would spin. */
        log_limited(&server->log, "cannot accept a connection: %s", strerror(errno));
        loop_watch(loop, watch, 0);
        timer_set(loop, &server->timer, loop_now(loop) + ACCEPT_PAUSE);
        return;
    }
}

struct server *server_new(const struct services *services, const struct config *config,
                          pid_t handlers_session, struct buffer *error)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    struct server *server = NEW(struct server);
    server->services = services;
    server->group = config->socket_group;
    server->handlers_session = handlers_session;
    server->descriptors = files.rlim_cur;
    server->timer.fire = resume_accepting;
    if (listener_open(&server->listener, config, error)) {
        server->watch = (struct watch){.ready = accept_some, .fd = server->listener.fd};
        if (loop_watch(services->loop, &server->watch, EPOLLIN) == 0)
            return server;
        buffer_printf(error, "cannot watch the socket: %m");
    }
    server_free(server);
    return NULL;
}

void server_set_group(struct server *server, gid_t group)
{
    struct buffer error = {0};
    if (group == server->group || !server->listener.path)
        return;
    if (listener_set_group(&server->listener, group == (gid_t)-1 ? getegid() : group, &error))
        server->group = group;
    else
        log_error("%s", buffer_string(&error));
    buffer_free(&error);
}

static void hang_up_on_all(struct timer *timer)
{
    struct server *server = CONTAINER_OF(timer, struct server, timer);
    for (struct connection *each = server->connections; each; each = each->next)
        connection_hang_up(each);
}

void server_finish(struct server *server)
{
    struct loop *loop = server->services->loop;
    listener_unlink(&server->listener);
    while (!server->listener.activated && accept_one(server))
        continue;
    loop_unwatch(loop, &server->watch);
    listener_close(&server->listener);
    for (struct connection *each = server->connections; each; each = each->next)
        connection_finish(each);
    server->timer.fire = hang_up_on_all;
    timer_set(loop, &server->timer, loop_now(loop) + LAST_READS);
}

bool server_has_connections(const struct server *server)
{
    return server->connections != NULL;
}

void server_free(struct server *server)
{
    if (server)
        listener_close(&server->listener);
    free(server);
}
