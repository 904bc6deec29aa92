/* RESULT and AWAIT. */
#include "client/connection.h"
#include "client/error.h"
#include "client/request.h"
#include "common/clock.h"

/* The daemon times a wait, which keeps the connection usable. This is how much longer it gets to
 * say so. */
#define GRACE_MS 2000

struct waits {
    const int64_t *ids;
    const uint32_t *failed_attempts; /* AWAIT; or NULL for RESULT */
    struct executor_wait_options options;
};

struct result_reader {
    executor_result_callback *callback;
    void *context;
};

static void write_wait(const void *requests, size_t index, struct buffer *out)
{
    const struct waits *waits = requests;
    struct request request;
    request_start(&request, waits->failed_attempts ? "AWAIT" : "RESULT");
    request_add_number(&request, waits->ids[index]);
    if (waits->failed_attempts)
        request_add_number(&request, *waits->failed_attempts);
    if (waits->options.timeout_ms != EXECUTOR_FOREVER)
        request_add_number(&request, waits->options.timeout_ms);
    request_add_option(&request, "PARENT", waits->options.parent);
    request_write(&request, out);
}

/* Completes `waits`, which the exchange borrows. A time that has run out means not waiting. */
static struct exchange plan_waits(const executor_client *client, struct waits *waits,
                                  const struct executor_wait_options *options)
{
    waits->options.timeout_ms = options ? MAX(options->timeout_ms, 0) : EXECUTOR_FOREVER;
    waits->options.parent = options && options->parent ? options->parent : client->parent;
    return (struct exchange){
        .write = write_wait,
        .requests = waits,
        .timeout_ms = clock_add(waits->options.timeout_ms, MIN(client->timeout_ms, GRACE_MS)),
        .read_only = true,
    };
}

enum executor_code executor_result(executor_client *client, int64_t id,
                                   const struct executor_wait_options *options,
                                   struct executor_bytes *result)
{
    struct waits waits = {.ids = &id};
    return request_run(client, plan_waits(client, &waits, options), result);
}

enum executor_code executor_await(executor_client *client, int64_t id, uint32_t failed_attempts,
                                  const struct executor_wait_options *options,
                                  struct executor_bytes *json)
{
    struct waits waits = {.ids = &id, .failed_attempts = &failed_attempts};
    return request_run(client, plan_waits(client, &waits, options), json);
}

static void read_result(void *replies, size_t index, const struct reply *reply)
{
    const struct result_reader *reader = replies;
    reader->callback(reader->context, index, reply->code, reply->text.data, reply->text.size);
}

enum executor_code executor_result_batch(executor_client *client, const int64_t *ids, size_t count,
                                         const struct executor_wait_options *options,
                                         executor_result_callback *callback, void *context)
{
    if (!callback)
        return error_set(EXECUTOR_INVALID, "the callback is NULL");
    struct waits waits = {.ids = ids};
    struct exchange exchange = plan_waits(client, &waits, options);
    exchange.count = count;
    exchange.read = read_result;
    exchange.replies = &(struct result_reader){callback, context};
    return exchange_run(client, &exchange);
}
