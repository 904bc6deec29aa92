#include "daemon/handlers/worker_exchange.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/resp.h"

#define FIRST_READ_SIZE (16 * KIB)

static const struct {
    const char *word;
    enum verdict verdict;
} reply_words[] = {
    {"OK ", VERDICT_SUCCEEDED}, {"RETRY ", VERDICT_RETRY}, {"FAIL ", VERDICT_FAILED}};

/* Returns false if the worker takes no more. */
static bool send_more(struct exchange *exchange, int fd, struct slice header, struct slice payload)
{
    size_t of_header = MIN(exchange->sent, header.size), of_payload = exchange->sent - of_header;
    struct iovec parts[] = {{(char *)header.data + of_header, header.size - of_header},
                            {(char *)payload.data + of_payload, payload.size - of_payload}};
    ssize_t size = writev(fd, parts, COUNT_OF(parts));
    if (size < 0)
        return errno == EAGAIN;
    exchange->sent += size;
    return true;
}

/* `line` has no newline. Returns the length that it announces, or a negative number. */
static int64_t parse_header(struct slice line, enum verdict *verdict)
{
    for (size_t i = 0; i < COUNT_OF(reply_words); i++) {
        size_t size = strlen(reply_words[i].word);
        int64_t length;
        if (line.size > size && memcmp(line.data, reply_words[i].word, size) == 0 &&
            resp_parse_integer((struct slice){line.data + size, line.size - size}, &length)) {
            *verdict = reply_words[i].verdict;
            return length;
        }
    }
    return -1;
}

static enum exchange_result take_body(struct exchange *exchange, size_t size)
{
    exchange->body_read += size;
    if (exchange->body_read > exchange->body->size)
        return EXCHANGE_SURPLUS;
    return exchange->body_read == exchange->body->size ? EXCHANGE_REPLIED : EXCHANGE_PENDING;
}

static enum exchange_result take_header(struct exchange *exchange, struct slice bytes)
{
    const char *newline = memchr(bytes.data, '\n', bytes.size);
    size_t size = newline ? (size_t)(newline - bytes.data) : bytes.size;
    size_t room = sizeof exchange->header - exchange->header_size;
    memcpy(exchange->header + exchange->header_size, bytes.data, MIN(size, room));
    exchange->header_size += MIN(size, room);
    if (size >= room)
        return EXCHANGE_BAD_HEADER;
    if (!newline)
        return EXCHANGE_PENDING;

    struct slice line = {exchange->header, exchange->header_size};
    int64_t length = parse_header(line, &exchange->verdict);
    if (length < 0)
        return EXCHANGE_BAD_HEADER;
    if ((uint64_t)length > exchange->max_result)
        return EXCHANGE_TOO_LARGE;
    exchange->body = blob_new(NULL, length);
    size_t rest = bytes.size - size - 1;
    memcpy(exchange->body->data, newline + 1, MIN(rest, (size_t)length));
    return take_body(exchange, rest);
}

static enum exchange_result receive(struct exchange *exchange, int fd)
{
    char bytes[FIRST_READ_SIZE];
    struct blob *body = exchange->body;
    size_t done = exchange->body_read;
    /* Anything past the announced length lands in `bytes`, and is noticed. */
    struct iovec parts[] = {{body ? body->data + done : NULL, body ? body->size - done : 0},
                            {bytes, sizeof bytes}};
    ssize_t size = body ? readv(fd, parts, COUNT_OF(parts)) : read(fd, bytes, sizeof bytes);
    if (size <= 0)
        return size < 0 && errno == EAGAIN ? EXCHANGE_PENDING : EXCHANGE_CLOSED;
    return body ? take_body(exchange, size) : take_header(exchange, (struct slice){bytes, size});
}

enum exchange_result exchange_run(struct exchange *exchange, struct worker *worker,
                                  struct runner *runner, const struct attempt *attempt)
{
    char text[LONGEST_WORKER_HEADER];
    int size = snprintf(text, sizeof text, "TASK %" PRIu64 " %" PRIu32 " %" PRId64 " %zu\n",
                        attempt->task_id, attempt->number, runner_budget_ms(runner),
                        attempt->payload.size);
    struct slice header = {text, size};
    exchange->request_size = header.size + attempt->payload.size;
    bool listening = send_more(exchange, worker->tasks, header, attempt->payload);
    if (!listening)
        return EXCHANGE_CLOSED;

    for (;;) {
        bool sending = listening && exchange->sent < exchange->request_size;
        struct pollfd fds[] = {{.fd = worker->replies, .events = POLLIN},
                               {.fd = worker->process.line, .events = POLLIN},
                               {.fd = worker->tasks, .events = POLLOUT}};
        bool dead = worker->process.exited;
        runner_poll(runner, fds, sending ? 3 : 2, dead ? 0 : runner->deadline_ns);
        if (fds[2].revents)
            listening = send_more(exchange, worker->tasks, header, attempt->payload);
        if (fds[1].revents)
            process_read_news(&worker->process);
        /* What it wrote before it died still counts. */
        if (fds[0].revents) {
            enum exchange_result result = receive(exchange, worker->replies);
            if (result != EXCHANGE_PENDING)
                return result;
        } else if (dead) {
            return EXCHANGE_CLOSED;
        }
        if (runner_is_cut_off(runner))
            return EXCHANGE_CUT_OFF;
    }
}
