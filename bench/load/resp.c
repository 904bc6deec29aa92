/* executord, and Redis used as a reliable queue: a task moves from the list `jobs` to the list
 * `taken`, and acknowledging removes it from there. */
#include "common/resp.h"

#include <inttypes.h>
#include <stdio.h>

#include "bench/load/load.h"

static size_t frame(struct slice input)
{
    size_t length = 0;
    for (int64_t missing = 1; missing; missing--) {
        struct slice rest = {input.data + length, input.size - length};
        size_t line = length_through(rest, "\n");
        if (!line)
            return 0;
        length += line;
        int64_t number;
        if (rest.data[0] != '$' && rest.data[0] != '*')
            continue;
        if (resp_read_header(rest, &number) <= 0 || number < 0)
            unexpected(rest);
        if (rest.data[0] == '*')
            missing += number;
        else if ((length += number + 2) > input.size)
            return 0;
    }
    return length;
}

/* Starts a request of `count` words, of which these are the first three. */
static void write_task(struct buffer *out, int count, const char *command, const char *queue,
                       struct slice payload)
{
    resp_write_header(out, '*', count);
    resp_write_bulk(out, slice_of(command));
    resp_write_bulk(out, slice_of(queue));
    resp_write_bulk(out, payload);
}

static int64_t option_value(const struct load *load, int64_t serial)
{
    if (load->due_ns)
        return MAX(1, (load->due_ns - clock_now_ns()) / MILLISECOND);
    return load->values ? load->first + serial % load->values : distinct_number(serial);
}

static void executord_request(const struct load *load, int64_t serial, struct buffer *out)
{
    char text[160];
    const char *name = load->executor;
    if (load->executors) {
        snprintf(text, sizeof text, "%s%" PRId64, name, serial % load->executors);
        name = text;
    }
    if (load->role == STATUS) {
        buffer_printf(out, "STATUS %s\r\n", name);
        return;
    }
    write_task(out, load->option ? 5 : 3, load->role == CALL ? "CALL" : "SUBMIT", name,
               load->payload);
    if (load->option) {
        snprintf(text, sizeof text, "%" PRId64, option_value(load, serial));
        resp_write_bulk(out, slice_of(load->option));
        resp_write_bulk(out, slice_of(text));
    }
}

static bool executord_answer(const struct load *load, struct slice message,
                             UNUSED struct buffer *out)
{
    if (load->role == CALL)
        expect_payload(load, message, 2);
    else if (message.data[0] != (load->role == STATUS ? '$' : ':'))
        unexpected(message);
    return true;
}

const struct protocol executord_protocol = {
    .name = "executord", .frame = frame, .request = executord_request, .answer = executord_answer};

static void redis_take(const struct load *load, struct buffer *out)
{
    if (load->role == CONSUME)
        buffer_append_string(out, "BLMOVE jobs taken RIGHT LEFT 0\r\n");
    else if (load->role == RESPOND)
        buffer_append_string(out, "BRPOP jobs 0\r\n");
}

static void redis_request(const struct load *load, UNUSED int64_t serial, struct buffer *out)
{
    write_task(out, 3, "LPUSH", "jobs", load->payload);
    if (load->role == CALL)
        buffer_append_string(out, "BRPOP results 0\r\n");
}

static bool redis_answer(const struct load *load, struct slice message, UNUSED struct buffer *out)
{
    if (message.data[0] == ':')
        return load->role == SUBMIT;
    expect_payload(load, message, 2);
    return true;
}

static bool redis_consume(const struct load *load, struct slice message, struct buffer *out)
{
    if (message.data[0] == ':') {
        if (load->role == CONSUME)
            redis_take(load, out);
        return false;
    }
    expect_payload(load, message, 2);
    if (load->role == CONSUME) {
        write_task(out, 4, "LREM", "taken", slice_of("1"));
        resp_write_bulk(out, load->payload);
    } else {
        write_task(out, 3, "LPUSH", "results", load->payload);
        redis_take(load, out);
    }
    return true;
}

const struct protocol redis_protocol = {.name = "redis",
                                        .frame = frame,
                                        .greet = redis_take,
                                        .request = redis_request,
                                        .answer = redis_answer,
                                        .consume = redis_consume};
