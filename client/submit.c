/* SUBMIT and CALL. */
#include "client/connection.h"
#include "client/error.h"
#include "client/request.h"

struct submissions {
    const char *command;
    const struct executor_submission *tasks;
    int64_t default_parent;
};

static const struct executor_submit_options *options_of(const struct executor_submission *task)
{
    static const struct executor_submit_options defaults;
    return task->options ?: &defaults;
}

static enum executor_code check(const struct executor_submission *task)
{
    const struct executor_submit_options *options = options_of(task);
    if (!task->name)
        return error_set(EXECUTOR_INVALID, "the executor's name is NULL");
    if (!task->payload && task->size)
        return error_set(EXECUTOR_INVALID, "the payload is NULL but its size is not 0");
    if (options->delay_ms < 0 || options->deadline_ms < 0 || options->timeout_ms < 0 ||
        options->parent < 0)
        return error_set(EXECUTOR_INVALID, "a delay, deadline, timeout or parent is negative");
    return EXECUTOR_OK;
}

static void add_key(struct request *request, const char *name, const char *key)
{
    if (!key)
        return;
    request_add(request, name);
    request_add(request, key);
}

static void write_submission(const void *requests, size_t index, struct buffer *out)
{
    const struct submissions *submissions = requests;
    const struct executor_submission *task = &submissions->tasks[index];
    const struct executor_submit_options *options = options_of(task);
    struct request request;
    request_start(&request, submissions->command);
    request_add(&request, task->name);
    request_add_bytes(&request, task->payload, task->size);
    if (options->durable)
        request_add(&request, "DURABLE");
    if (options->awaited)
        request_add(&request, "AWAITED");
    request_add_option(&request, "PRIORITY", options->priority);
    request_add_option(&request, "DELAY", options->delay_ms);
    request_add_option(&request, "DEADLINE", options->deadline_ms);
    add_key(&request, "UNIQUE", options->unique);
    add_key(&request, "KEY", options->key);
    request_add_option(&request, "PARENT", options->parent ?: submissions->default_parent);
    request_write(&request, out);
}

static void read_id(void *replies, size_t index, const struct reply *reply)
{
    struct executor_submission *task = (struct executor_submission *)replies + index;
    task->code = reply->code;
    task->id = reply->integer;
}

static enum executor_code refuse_all(struct executor_submission *tasks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        read_id(tasks, i, &(struct reply){.code = EXECUTOR_INVALID});
    return EXECUTOR_INVALID;
}

enum executor_code executor_submit_batch(executor_client *client, struct executor_submission *tasks,
                                         size_t count)
{
    struct exchange exchange = {
        .count = count,
        .write = write_submission,
        .requests = &(struct submissions){"SUBMIT", tasks, client->parent},
        .read = read_id,
        .replies = tasks,
        .wants_ids = true,
    };
    for (size_t i = 0; i < count; i++) {
        if (check(&tasks[i]))
            return refuse_all(tasks, count);
        int64_t timeout_ms = options_of(&tasks[i])->timeout_ms ?: client->timeout_ms;
        exchange.timeout_ms = MAX(exchange.timeout_ms, timeout_ms);
    }
    return exchange_run(client, &exchange);
}

enum executor_code executor_submit(executor_client *client, const char *name, const void *payload,
                                   size_t size, const struct executor_submit_options *options,
                                   int64_t *id)
{
    struct executor_submission task = {name, payload, size, .options = options};
    enum executor_code code = executor_submit_batch(client, &task, 1);
    if (!code && id)
        *id = task.id;
    return code;
}

enum executor_code executor_call(executor_client *client, const char *name, const void *payload,
                                 size_t size, const struct executor_submit_options *options,
                                 struct executor_bytes *result)
{
    struct executor_submission task = {name, payload, size, .options = options};
    struct exchange exchange = {
        .write = write_submission,
        .requests = &(struct submissions){"CALL", &task, client->parent},
        .timeout_ms = options_of(&task)->timeout_ms ?: EXECUTOR_FOREVER,
        .waits = true,
    };
    return check(&task) ?: request_run(client, exchange, result);
}
