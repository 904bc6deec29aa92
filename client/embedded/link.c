#include "client/embedded/link.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "client/embedded/settings_text.h"
#include "client/error.h"
#include "client/request.h"
#include "common/cpus.h"

#define FIRST_BACKOFF_NS (50 * MILLISECOND)
#define LAST_BACKOFF_NS SECOND
#define READ_SIZE (4 * KIB)
#define LONGEST_REPLY (64 * KIB)

static void add_word_option(struct request *request, const char *name, const char *word)
{
    if (!word || !*word)
        return;
    request_add(request, name);
    request_add(request, word);
}

enum executor_code link_init(struct link *link, const char *name,
                             const struct executor_pool_options *options)
{
    struct executor_client_options client_options = {.socket_path = options->socket_path};
    enum executor_code code = executor_client_new(&client_options, &link->client);
    if (code)
        return code;
    link->connection = connection_borrow(link->client);
    link->cpus = cpus_usable();
    link->backoff_ns = FIRST_BACKOFF_NS;

    struct request request;
    request_start(&request, "JOIN");
    request_add(&request, name);
    request_add_option(&request, "CPUS", link->cpus);
    add_word_option(&request, "TYPE", options->type);
    add_word_option(&request, "INSTANCE", options->instance ?: secure_getenv("EXECUTORD_INSTANCE"));
    request_write(&request, &link->join);
    return link->connection && !link->join.failed ? EXECUTOR_OK : error_no_memory();
}

void link_free(struct link *link)
{
    if (link->connection)
        connection_destroy(link->connection);
    executor_client_free(link->client);
    buffer_free(&link->join);
    buffer_free(&link->problem);
}

/* The wait is spread out, so that a host's services do not all come back at one moment. */
static void part(struct link *link, enum executor_code failure, struct slice problem)
{
    link->failure = failure;
    buffer_append(&link->problem, problem.data, problem.size);
    connection_close(link->connection);
    link->state = LINK_APART;
    int64_t now_ns = clock_now_ns();
    link->rejoin_ns = now_ns + link->backoff_ns - now_ns % (link->backoff_ns / 2);
    link->backoff_ns = MIN(2 * link->backoff_ns, LAST_BACKOFF_NS);
}

static void part_for_lack_of_memory(struct link *link)
{
    part(link, EXECUTOR_NO_MEMORY, slice_of("out of memory"));
}

/* A failure to send shows when reading, after whatever the daemon said before it hung up. */
static void flush(struct link *link)
{
    struct buffer *output = &link->connection->output;
    if (output->failed) {
        part_for_lack_of_memory(link);
        return;
    }
    if (output->size == 0)
        return;
    ssize_t size =
        send(link->connection->fd, output->data, output->size, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (size > 0)
        buffer_consume(output, (size_t)size);
}

static void join(struct link *link, int64_t deadline_ns)
{
    buffer_free(&link->problem);
    if (!connection_open(link->connection, link->client, deadline_ns, &link->problem)) {
        part(link, EXECUTOR_NO_DAEMON, slice_of(""));
        return;
    }
    link->state = LINK_JOINING;
    link->rejoin_ns = NEVER;
    buffer_append(&link->connection->output, link->join.data, link->join.size);
    flush(link);
}

void link_report(struct link *link, const struct figures *figures)
{
    struct buffer text = {0};
    figures_format(&text, figures);
    struct request request;
    request_start(&request, "REPORT");
    request_add_bytes(&request, text.data, text.size);
    request_write(&request, &link->connection->output);
    link->connection->output.failed |= text.failed;
    buffer_free(&text);
    flush(link);
}

static bool receive(struct link *link)
{
    struct buffer *input = &link->connection->input;
    char *room = buffer_reserve(input, READ_SIZE);
    ssize_t size = room ? recv(link->connection->fd, room, READ_SIZE, MSG_DONTWAIT) : 0;
    if (size > 0)
        input->size += (size_t)size;
    else if (!room)
        part_for_lack_of_memory(link);
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        part(link, EXECUTOR_NO_DAEMON, slice_of("the connection to executord was lost"));
    return size > 0;
}

/* Only one request is ever unanswered, so the input is one reply. */
static enum link_news take_reply(struct link *link)
{
    struct buffer *input = &link->connection->input;
    struct reply reply;
    ssize_t size = reply_read((struct slice){input->data, input->size}, &reply);
    if (size == 0 && input->size < LONGEST_REPLY)
        return LINK_NOTHING;
    if (size > 0 && reply.code) {
        part(link, reply.code, reply.text);
        return LINK_NOTHING;
    }
    bool whole = size == (ssize_t)input->size, has_settings = input->data[0] == '$';
    if (!whole || !(has_settings || link->state == LINK_JOINED)) {
        part(link, EXECUTOR_PROTOCOL, slice_of("the reply is not one of executord's"));
        return LINK_NOTHING;
    }
    if (has_settings &&
        !settings_from_daemon(reply.text, link->cpus, &link->settings, &link->problem)) {
        if (link->problem.failed)
            part_for_lack_of_memory(link);
        else
            part(link, EXECUTOR_PROTOCOL, slice_of(" (in the settings that executord sent)"));
        return LINK_NOTHING;
    }
    buffer_consume(input, input->size);
    if (link->state == LINK_JOINED)
        link->backoff_ns = FIRST_BACKOFF_NS;
    link->state = LINK_JOINED;
    return has_settings ? LINK_HAS_SETTINGS : LINK_WANTS_REPORT;
}

enum link_news link_step(struct link *link)
{
    if (link->state == LINK_APART) {
        join(link, clock_now_ns());
        return LINK_NOTHING;
    }
    flush(link);
    return link->state != LINK_APART && receive(link) ? take_reply(link) : LINK_NOTHING;
}

struct pollfd link_watch(const struct link *link)
{
    return (struct pollfd){.fd = link->connection->fd,
                           .events = POLLIN | (link->connection->output.size ? POLLOUT : 0)};
}

enum executor_code link_await_settings(struct link *link, int64_t deadline_ns)
{
    join(link, deadline_ns);
    /* It looks at least once: the answer may have come while this thread had no processor. */
    for (bool late = false; link->state == LINK_JOINING && !late;) {
        struct pollfd watch = link_watch(link);
        poll(&watch, 1, clock_poll_timeout(deadline_ns, clock_now_ns()));
        link_step(link);
        late = clock_now_ns() >= deadline_ns;
    }
    if (link->state == LINK_JOINING)
        return error_set(EXECUTOR_NO_DAEMON, "timed out waiting for executord's answer");
    if (link->state != LINK_APART)
        return EXECUTOR_OK;
    const char *problem = buffer_string(&link->problem);
    return error_set(link->failure, "%s", *problem ? problem : "out of memory");
}
