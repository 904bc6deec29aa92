/* One pool's conversation with the daemon: JOIN, then one REPORT after another. It waits only in
 * link_await_settings(), and one thread at a time uses it. */
#pragma once

#include <poll.h>

#include "client/connection.h"
#include "common/figures.h"
#include "common/settings.h"

enum link_state {
    LINK_APART,
    LINK_JOINING,
    LINK_JOINED,
};

struct link {
    executor_client *client;
    struct connection *connection;
    struct buffer join; /* the request, ready to send */
    uint32_t cpus;
    enum link_state state;
    int64_t rejoin_ns; /* NEVER unless it is apart */
    int64_t backoff_ns;
    struct settings settings; /* the latest that came */
    enum executor_code failure;
    struct buffer problem; /* why it is apart */
};

enum link_news {
    LINK_NOTHING,
    LINK_WANTS_REPORT,
    LINK_HAS_SETTINGS, /* and wants a report */
};

/* Fills a zeroed link, which needs link_free() after a failure too. */
enum executor_code link_init(struct link *link, const char *name,
                             const struct executor_pool_options *options);
void link_free(struct link *link);

/* Tries once to join. A link that runs out of time is still joining. */
enum executor_code link_await_settings(struct link *link, int64_t deadline_ns);

/* Call link_step() when this is ready, and at rejoin_ns. */
struct pollfd link_watch(const struct link *link);
enum link_news link_step(struct link *link);
void link_report(struct link *link, const struct figures *figures);
