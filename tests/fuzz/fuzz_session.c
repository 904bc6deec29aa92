/* A client's whole conversation with a new registry and database, followed by a stop. An input of
 * odd length comes from an admin. The database is in the current folder. */
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/config/source.h"
#include "daemon/server/connection.h"
#include "daemon/web/web.h"
#include "tests/fuzz/fuzz.h"

/* After this the client leaves, since a request may wait for ever. */
#define PATIENCE (20 * MILLISECOND)

static const char config_text[] =
    "socket: /fuzz/s\n"
    "database: /fuzz/d\n"
    "max_payload: 1KiB\n"
    "resources: {db: 1}\n"
    "executors:\n"
    "  d: {command: [x], core: 1, max: 2, queue: 2, backlog: 8, order: priority, uses: [db],\n"
    "      retry: {attempts: 2, backoff: 1ms}}\n"
    "  m: {command: [x], core: 1, queue: 1, durable: false, reject: block, overflow_to: o}\n"
    "  o: {command: [x], core: 0, max: 1, queue: 1, durable: false, reject: discard_oldest}\n"
    "  e: {type: io}\n";

struct client {
    struct services services;
    struct watch watch;
    struct timer patience, nudge;
    bool served, left;
};

static void read_replies(struct watch *watch, UNUSED uint32_t events)
{
    char replies[16 * KIB];
    while (read(watch->fd, replies, sizeof replies) > 0)
        continue;
}

static void leave(struct timer *timer)
{
    struct client *client = CONTAINER_OF(timer, struct client, patience);
    shutdown(client->watch.fd, SHUT_RDWR);
    client->left = true;
}

static void do_nothing(UNUSED struct timer *timer)
{
}

static void closed(struct connection *connection)
{
    struct client *client = connection->owner;
    registry_caller_left(client->services.registry, &connection->caller);
    client->served = true;
}

static void turn(struct client *client)
{
    struct loop *loop = client->services.loop;
    timer_set(loop, &client->nudge, loop_now(loop) + MILLISECOND);
    loop_turn(loop);
}

static void converse(struct client *client, struct slice input, struct budget *budget,
                     uint64_t *claimed)
{
    struct loop *loop = client->services.loop;
    int ends[2], error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
    assert(!error);
    ssize_t sent = write(ends[0], input.data, input.size);
    assert(sent == (ssize_t)input.size);
    shutdown(ends[0], SHUT_WR);
    client->watch = (struct watch){read_replies, .fd = ends[0]};
    loop_watch(loop, &client->watch, EPOLLIN | EPOLLET);

    struct caller caller = {.uid = geteuid() + (input.size % 2 ? 0 : 1), .groups = NEW(gid_t)};
    struct connection *connection =
        connection_open(&client->services, ends[1], caller, budget, claimed);
    connection->owner = client;
    connection->closed = closed;
    timer_set(loop, &client->patience, clock_now_ns() + PATIENCE);
    while (!client->served && !client->left)
        turn(client);
}

/* A task or a request that is never finished shows here, as a timeout. */
static void stop(struct client *client, const struct store *store)
{
    struct registry *registry = client->services.registry;
    registry_enter(registry, REGISTRY_DRAINING);
    if (registry_has_tasks(registry)) {
        turn(client);
        registry_enter(registry, REGISTRY_KILLING);
    }
    while (registry_has_tasks(registry))
        turn(client);
    registry_enter(registry, REGISTRY_CLOSED);
    while (!client->served || !store_idle(store) || registry_has_tasks(registry) ||
           registry_has_threads(registry))
        turn(client);
}

static struct config *load_config(void)
{
    struct config_source source = {0};
    struct buffer errors = {0};
    buffer_append_string(&source.content, config_text);
    struct config *config = config_parse("/fuzz/executord.yaml", &source, &errors);
    assert(config);
    buffer_free(&source.content);
    return config;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct client client = {.patience.fire = leave, .nudge.fire = do_nothing};
    struct services *services = &client.services;
    struct buffer error = {0};
    struct budget budget = {0};
    uint64_t claimed = 0;
    char path[64];
    snprintf(path, sizeof path, "fuzz-%d.db", getpid());

    services->loop = loop_new();
    struct store *store = store_open(services->loop, path, &error);
    assert(store);
    services->web = web_new(services);
    services->registry = registry_new(services->loop, store, NULL, load_config());
    converse(&client, (struct slice){(const char *)data, size}, &budget, &claimed);
    stop(&client, store);
    assert(claimed == 0 && budget.claimed == 0);

    loop_forget(services->loop);
    web_free(services->web);
    registry_free(services->registry);
    store_close(store);
    loop_free(services->loop);
    close(client.watch.fd);
    unlink(path);
    return 0;
}
