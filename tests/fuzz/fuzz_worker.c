/* What a worker writes after a task. No process starts: the input arrives in a few packets, each of
 * which is one read, and then the worker seems to have closed its pipe. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/handlers/worker_exchange.h"
#include "tests/fuzz/fuzz.h"

#define MAX_RESULT 1000
#define MOST_PACKETS 8

static int packets_of(struct slice input)
{
    int ends[2], error = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends);
    assert(!error);
    size_t piece = input.size / (1 + input.size % MOST_PACKETS) + 1;
    for (size_t sent = 0; sent < input.size; sent += piece) {
        ssize_t size = write(ends[1], input.data + sent, MIN(piece, input.size - sent));
        assert(size > 0);
    }
    close(ends[1]);
    return ends[0];
}

static void check_reply(const struct exchange *exchange, struct slice input)
{
    static const char *const words[] = {
        [VERDICT_SUCCEEDED] = "OK ", [VERDICT_RETRY] = "RETRY ", [VERDICT_FAILED] = "FAIL "};
    const char *word = words[exchange->verdict];
    struct slice body = blob_slice(exchange->body);
    size_t header_size = exchange->header_size + 1;
    assert(body.size <= MAX_RESULT && header_size + body.size <= input.size);
    assert(memcmp(input.data, word, strlen(word)) == 0 && input.data[header_size - 1] == '\n');
    assert(slices_equal(body, (struct slice){input.data + header_size, body.size}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    struct worker worker = {
        .tasks = open("/dev/null", O_WRONLY), .replies = packets_of(input), .process.line = -1};
    struct runner runner = {.wake = -1, .deadline_ns = NEVER};
    struct attempt attempt = {.task_id = 1, .number = 1, .payload = slice_of("payload")};
    struct exchange exchange = {.max_result = MAX_RESULT};

    enum exchange_result result = exchange_run(&exchange, &worker, &runner, &attempt);
    assert(result != EXCHANGE_PENDING && result != EXCHANGE_CUT_OFF);
    if (result == EXCHANGE_REPLIED)
        check_reply(&exchange, input);
    blob_unref(exchange.body);
    close(worker.tasks);
    close(worker.replies);
    return 0;
}
