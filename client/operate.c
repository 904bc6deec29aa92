/* The requests that neither submit a task nor wait for one. */
#include "client/connection.h"
#include "client/error.h"
#include "client/request.h"
#include "common/resp.h"

struct raw_request {
    const char *const *words;
    const size_t *sizes;
    size_t count;
};

static void write_built(const void *request, size_t index UNUSED, struct buffer *out)
{
    request_write(request, out);
}

static enum executor_code look(executor_client *client, const struct request *request,
                               struct executor_bytes *json)
{
    struct exchange exchange = {.write = write_built,
                                .requests = request,
                                .timeout_ms = client->timeout_ms,
                                .read_only = true};
    return request_run(client, exchange, json);
}

static enum executor_code change(executor_client *client, const struct request *request)
{
    struct exchange exchange = {
        .write = write_built, .requests = request, .timeout_ms = client->timeout_ms};
    return request_run(client, exchange, NULL);
}

enum executor_code executor_task(executor_client *client, int64_t id, struct executor_bytes *json)
{
    struct request request;
    request_start(&request, "TASK");
    request_add_number(&request, id);
    return look(client, &request, json);
}

enum executor_code executor_status(executor_client *client, const char *name,
                                   struct executor_bytes *json)
{
    struct request request;
    request_start(&request, "STATUS");
    if (name)
        request_add(&request, name);
    return look(client, &request, json);
}

enum executor_code executor_cancel(executor_client *client, int64_t id)
{
    struct request request;
    request_start(&request, "CANCEL");
    request_add_number(&request, id);
    return change(client, &request);
}

enum executor_code executor_reload(executor_client *client)
{
    struct request request;
    request_start(&request, "RELOAD");
    return change(client, &request);
}

static void write_raw(const void *requests, size_t index UNUSED, struct buffer *out)
{
    const struct raw_request *request = requests;
    resp_write_header(out, '*', (int64_t)request->count);
    for (size_t i = 0; i < request->count; i++) {
        const char *word = request->words[i];
        resp_write_bulk(out,
                        request->sizes ? (struct slice){word, request->sizes[i]} : slice_of(word));
    }
}

static enum executor_code run_raw(executor_client *client, const struct raw_request *request,
                                  int64_t timeout_ms, bool read_only, struct executor_bytes *reply)
{
    if (request->count == 0 || timeout_ms < 0)
        return error_set(EXECUTOR_INVALID, "the request is empty or its timeout is negative");
    struct exchange exchange = {.write = write_raw,
                                .requests = request,
                                .timeout_ms = timeout_ms ?: client->timeout_ms,
                                .read_only = read_only};
    return request_run(client, exchange, reply);
}

enum executor_code executor_request(executor_client *client, const char *const *words,
                                    const size_t *sizes, size_t count, int64_t timeout_ms,
                                    struct executor_bytes *reply)
{
    return run_raw(client, &(struct raw_request){words, sizes, count}, timeout_ms, false, reply);
}

enum executor_code executor_query(executor_client *client, const char *const *words, size_t count,
                                  int64_t timeout_ms, struct executor_bytes *reply)
{
    return run_raw(client, &(struct raw_request){words, NULL, count}, timeout_ms, true, reply);
}
