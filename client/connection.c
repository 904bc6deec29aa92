#include "client/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "client/error.h"

#define DEFAULT_TIMEOUT_MS 30000
#define LARGEST_IDLE_BUFFER (256 * KIB)

/* Guards `connections`, every client's idle list, and the opening and closing of descriptors. It
 * is held across fork(), so a child knows exactly which descriptors it inherited. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct connection *connections;
static bool watching_forks;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* Not shutdown(), which would also end the connection for a parent process. */
static void disconnect(struct connection *connection)
{
    if (connection->fd >= 0)
        close(connection->fd);
    connection->fd = -1;
    connection->proven = false;
}

static void disconnect_child(void)
{
    struct connection *connection;
    DL_FOREACH(connections, connection)
        disconnect(connection);
    release_lock();
}

static void watch_forks(void)
{
    watching_forks = pthread_atfork(take_lock, release_lock, disconnect_child) == 0;
}

enum executor_code executor_client_new(const struct executor_client_options *options,
                                       executor_client **client)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct executor_client_options given = options ? *options : (struct executor_client_options){0};
    if (!client || given.timeout_ms < 0)
        return error_set(EXECUTOR_INVALID, "%s",
                         client ? "the timeout is negative" : "there is nowhere to put the client");
    executor_client *made = watching_forks ? calloc(1, sizeof *made) : NULL;
    if (!made)
        return error_no_memory();
    enum executor_code code = address_look_up(&made->address, given.socket_path);
    if (code) {
        executor_client_free(made);
        return code;
    }
    made->timeout_ms = given.timeout_ms ?: DEFAULT_TIMEOUT_MS;
    made->parent = address_parent_task(&made->address);
    *client = made;
    return EXECUTOR_OK;
}

void executor_client_free(executor_client *client)
{
    if (!client)
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct connection *connection, *next;
    LL_FOREACH_SAFE2(client->idle, connection, next, next_idle)
        connection_destroy(connection);
    address_free(&client->address);
    free(client);
    pthread_setcancelstate(cancel_state, NULL);
}

struct connection *connection_borrow(executor_client *client)
{
    take_lock();
    struct connection *connection = client->idle;
    if (connection)
        client->idle = connection->next_idle;
    release_lock();
    if (connection)
        return connection;

    connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->fd = -1;
    take_lock();
    DL_APPEND(connections, connection);
    release_lock();
    return connection;
}

int descriptor_above_stdio(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd < 0 ? -errno : fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    moved = moved < 0 ? -errno : moved;
    close(fd);
    return moved;
}

bool connection_open(struct connection *connection, executor_client *client, int64_t deadline_ns,
                     struct buffer *problem)
{
    take_lock();
    int fd = descriptor_above_stdio(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    connection->fd = MAX(fd, -1);
    release_lock();
    if (fd < 0)
        buffer_printf(problem, "cannot make a socket: %s", strerrordesc_np(-fd));
    return fd >= 0 && address_connect(&client->address, fd, deadline_ns, problem);
}

static void trim(struct buffer *buffer)
{
    if (buffer->capacity > LARGEST_IDLE_BUFFER)
        buffer_free(buffer);
}

void connection_return(struct connection *connection, executor_client *client)
{
    trim(&connection->input);
    trim(&connection->output);
    take_lock();
    LL_PREPEND2(client->idle, connection, next_idle);
    release_lock();
}

void connection_close(struct connection *connection)
{
    take_lock();
    disconnect(connection);
    release_lock();
    buffer_free(&connection->input);
    buffer_free(&connection->output);
}

void connection_destroy(struct connection *connection)
{
    connection_close(connection);
    take_lock();
    DL_DELETE(connections, connection);
    release_lock();
    free(connection);
}
