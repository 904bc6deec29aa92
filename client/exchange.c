/* Requests are encoded a chunk at a time and written while replies are read, so a run of any
 * length needs little memory and cannot deadlock with the daemon.
 *
 * The daemon acts only on whole requests. So when a connection fails, those whose last byte was
 * sent have an unknown outcome, and the rest certainly did nothing. */
#include "client/exchange.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "client/connection.h"
#include "client/deadline.h"
#include "client/error.h"

#define CHUNK_REQUESTS 256
#define CHUNK_BYTES (64 * KIB)
#define READ_SIZE (16 * KIB)

struct run {
    executor_client *client;
    const struct exchange *exchange;
    int64_t deadline_ns;
    size_t answered;
    enum executor_code first_failure;
    struct buffer first_message; /* kept aside, since a callback may make calls of its own */
};

/* A run's progress on one connection. */
struct transfer {
    struct run *run;
    struct connection *connection;
    size_t encoded, sent; /* whole requests */
    size_t bytes_sent;
    size_t *ends; /* for the chunk's requests: what bytes_sent is once each is sent */
    int write_error;
    bool awaits_pong;
};

static void answer(struct run *run, const struct reply *reply)
{
    if (reply->code && !run->first_failure) {
        run->first_failure = reply->code;
        buffer_append(&run->first_message, reply->text.data, reply->text.size);
    }
    run->exchange->read(run->exchange->replies, run->answered++, reply);
}

static void fail_up_to(struct run *run, size_t end, enum executor_code code, struct slice text)
{
    while (run->answered < end)
        answer(run, &(struct reply){.code = code, .text = text});
}

static void encode_chunk(struct transfer *transfer)
{
    const struct exchange *exchange = transfer->run->exchange;
    struct buffer *output = &transfer->connection->output;
    if (transfer->awaits_pong && transfer->encoded == 0)
        buffer_append_string(output, "*1\r\n$4\r\nPING\r\n");
    size_t end = MIN(exchange->count, transfer->encoded + CHUNK_REQUESTS);
    for (; transfer->encoded < end && output->size < CHUNK_BYTES; transfer->encoded++) {
        exchange->write(exchange->requests, transfer->encoded, output);
        transfer->ends[transfer->encoded % CHUNK_REQUESTS] = transfer->bytes_sent + output->size;
    }
    if (output->failed)
        transfer->write_error = -ENOMEM;
}

static bool wants_to_write(const struct transfer *transfer)
{
    return !transfer->write_error && transfer->sent < transfer->run->exchange->count;
}

static void write_some(struct transfer *transfer)
{
    struct buffer *output = &transfer->connection->output;
    if (output->size == 0)
        encode_chunk(transfer);
    if (transfer->write_error)
        return;
    ssize_t size =
        send(transfer->connection->fd, output->data, output->size, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (size < 0) {
        transfer->write_error = errno == EAGAIN || errno == EINTR ? 0 : -errno;
        return;
    }
    buffer_consume(output, (size_t)size);
    transfer->bytes_sent += (size_t)size;
    while (transfer->sent < transfer->encoded &&
           transfer->ends[transfer->sent % CHUNK_REQUESTS] <= transfer->bytes_sent)
        transfer->sent++;
}

static int take_reply(struct transfer *transfer, const struct reply *reply)
{
    struct run *run = transfer->run;
    transfer->connection->proven |= reply->code != EXECUTOR_BUSY;
    if (transfer->awaits_pong) {
        transfer->awaits_pong = false;
        if (reply->code == EXECUTOR_BUSY)
            fail_up_to(run, run->exchange->count, reply->code, reply->text);
        return 0;
    }
    bool is_id = reply->is_integer && reply->integer > 0;
    if (!reply->code && (run->answered >= transfer->sent || (run->exchange->wants_ids && !is_id)))
        return -EPROTO;
    answer(run, reply);
    return 0;
}

static int take_replies(struct transfer *transfer)
{
    struct run *run = transfer->run;
    struct buffer *input = &transfer->connection->input;
    size_t answered_before = run->answered;
    while (run->answered < run->exchange->count) {
        struct reply reply;
        ssize_t size = reply_read((struct slice){input->data, input->size}, &reply);
        if (size == 0)
            break;
        if (size < 0 || take_reply(transfer, &reply) < 0)
            return -EPROTO;
        buffer_consume(input, (size_t)size);
    }
    if (run->answered > answered_before)
        run->deadline_ns = deadline_after(run->exchange->timeout_ms);
    return 0;
}

static int read_some(struct transfer *transfer)
{
    struct buffer *input = &transfer->connection->input;
    char *room = buffer_reserve(input, READ_SIZE);
    if (!room)
        return -ENOMEM;
    ssize_t size = recv(transfer->connection->fd, room, buffer_room(input), MSG_DONTWAIT);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -errno;
    input->size += (size_t)size;
    return size ? take_replies(transfer) : -ECONNRESET;
}

static int step(struct transfer *transfer)
{
    struct run *run = transfer->run;
    if (wants_to_write(transfer))
        write_some(transfer);
    /* After EPIPE there may still be replies to read, or the reason for being turned away. */
    bool expects_more = run->answered < transfer->sent ||
                        (transfer->write_error == -EPIPE && !transfer->connection->proven);
    if (transfer->write_error && !expects_more)
        return transfer->write_error;

    struct pollfd watch = {.fd = transfer->connection->fd,
                           .events = POLLIN | (wants_to_write(transfer) ? POLLOUT : 0)};
    int timeout_ms = clock_poll_timeout(run->deadline_ns, clock_now_ns());
    if (poll(&watch, 1, timeout_ms) < 0 && errno != EINTR)
        return -errno;
    size_t answered_before = run->answered;
    int error = watch.revents & ~POLLOUT ? read_some(transfer) : 0;
    return !error && timeout_ms == 0 && run->answered == answered_before ? -ETIMEDOUT : error;
}

static void fail_unanswered(struct run *run, size_t sent, int error)
{
    const struct exchange *exchange = run->exchange;
    enum executor_code code = EXECUTOR_NO_DAEMON;
    const char *cause = "the connection to executord was lost";
    if (error == -ENOMEM) {
        code = EXECUTOR_NO_MEMORY;
        cause = "out of memory";
    } else if (error == -EPROTO) {
        code = EXECUTOR_PROTOCOL;
        cause = "the reply is not one of executord's";
    } else if (error == -ETIMEDOUT) {
        cause = "timed out waiting for executord's answer";
    }

    if (error == -ETIMEDOUT && (exchange->read_only || exchange->waits)) {
        fail_up_to(run, sent, EXECUTOR_TIMEOUT, slice_of(cause));
    } else if (!exchange->read_only) {
        char text[128];
        stpcpy(stpcpy(text, cause), "; the outcome is unknown: the request may have been accepted");
        fail_up_to(run, sent, EXECUTOR_OUTCOME_UNKNOWN, slice_of(text));
    }
    fail_up_to(run, exchange->count, code, slice_of(cause));
}

static bool open_or_fail(struct run *run, struct connection *connection)
{
    struct buffer problem = {0};
    int64_t deadline_ns = MIN(run->deadline_ns, deadline_after(run->client->timeout_ms));
    bool opened = connection_open(connection, run->client, deadline_ns, &problem);
    if (!opened)
        fail_up_to(run, run->exchange->count, EXECUTOR_NO_DAEMON,
                   (struct slice){problem.data ?: "", problem.size});
    buffer_free(&problem);
    return opened;
}

/* Returns whether the connection can be used again. If it turns out to have died while idle, the
 * requests are left unanswered for the next one. */
static bool use_connection(struct run *run, struct connection *connection)
{
    const struct exchange *exchange = run->exchange;
    bool was_idle = connection->fd >= 0;
    if (!was_idle && !open_or_fail(run, connection))
        return false;

    /* A daemon with too many connections says BUSY once and hangs up. A PING in front tells that
     * from a BUSY that is meant for the first request alone. */
    size_t ends[CHUNK_REQUESTS];
    struct transfer transfer = {.run = run,
                                .connection = connection,
                                .ends = ends,
                                .awaits_pong = !was_idle && exchange->count > 1};
    /* Memory for a short reply is found before sending, while failing is still harmless. */
    int error = buffer_reserve(&connection->input, READ_SIZE) ? 0 : -ENOMEM;
    while (!error && run->answered < exchange->count)
        error = step(&transfer);
    if (!error)
        return connection->proven && transfer.sent == exchange->count && !connection->input.size;

    bool died_idle = was_idle && (error == -EPIPE || error == -ECONNRESET) && run->answered == 0;
    if (!died_idle || (transfer.sent > 0 && !exchange->read_only))
        fail_unanswered(run, transfer.sent, error);
    return false;
}

enum executor_code exchange_run(executor_client *client, const struct exchange *exchange)
{
    struct run run = {client, exchange, .deadline_ns = deadline_after(exchange->timeout_ms)};
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    while (run.answered < exchange->count) {
        struct connection *connection = connection_borrow(client);
        if (!connection)
            fail_unanswered(&run, 0, -ENOMEM);
        else if (use_connection(&run, connection))
            connection_return(connection, client);
        else
            connection_destroy(connection);
    }
    if (run.first_failure) {
        const char *message = buffer_string(&run.first_message);
        error_set(run.first_failure, "%s",
                  *message ? message : executor_code_name(run.first_failure));
    }
    buffer_free(&run.first_message);
    pthread_setcancelstate(cancel_state, NULL);
    return run.first_failure;
}
