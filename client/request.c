#include "client/request.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/error.h"
#include "common/resp.h"

void request_start(struct request *request, const char *command)
{
    request->count = 0;
    request_add(request, command);
}

void request_add_bytes(struct request *request, const void *data, size_t size)
{
    request->words[request->count++] = (struct slice){data, size};
}

void request_add(struct request *request, const char *word)
{
    request_add_bytes(request, word, strlen(word));
}

void request_add_number(struct request *request, int64_t number)
{
    char *digits = request->digits[request->count];
    snprintf(digits, LONGEST_NUMBER, "%" PRId64, number);
    request_add(request, digits);
}

void request_add_option(struct request *request, const char *name, int64_t value)
{
    if (value == 0)
        return;
    request_add(request, name);
    request_add_number(request, value);
}

void request_write(const struct request *request, struct buffer *out)
{
    resp_write_header(out, '*', (int64_t)request->count);
    for (size_t i = 0; i < request->count; i++)
        resp_write_bulk(out, request->words[i]);
}

static void copy_reply(void *replies, size_t index UNUSED, const struct reply *reply)
{
    struct executor_bytes *copy = replies;
    if (!copy || reply->code)
        return;
    *copy = (struct executor_bytes){malloc(reply->text.size + 1), reply->text.size};
    if (copy->data)
        *(char *)mempcpy(copy->data, reply->text.data, copy->size) = '\0';
}

enum executor_code request_run(executor_client *client, struct exchange exchange,
                               struct executor_bytes *out)
{
    struct executor_bytes copy = {0};
    exchange.count = 1;
    exchange.read = copy_reply;
    exchange.replies = out ? &copy : NULL;
    enum executor_code code = exchange_run(client, &exchange);
    if (code || !out)
        return code;
    if (!copy.data && !exchange.read_only)
        return error_set(EXECUTOR_OUTCOME_UNKNOWN, "out of memory for the daemon's answer");
    if (!copy.data)
        return error_no_memory();
    *out = copy;
    return EXECUTOR_OK;
}

void executor_bytes_free(struct executor_bytes *bytes)
{
    if (!bytes)
        return;
    free(bytes->data);
    *bytes = (struct executor_bytes){0};
}
