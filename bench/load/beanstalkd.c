/* Tasks go through the tube `default`, and results come back through `results`. */
#include <stdlib.h>

#include "bench/load/load.h"

#define RESERVED "RESERVED "

static size_t frame(struct slice input)
{
    return starts_with(input, RESERVED) ? length_of_counted(input, "\r\n", 2)
                                        : length_through(input, "\n");
}

static void write_put(const struct load *load, struct buffer *out)
{
    buffer_printf(out, "put 0 0 600 %zu\r\n", load->payload.size);
    buffer_append(out, load->payload.data, load->payload.size);
    buffer_append_string(out, "\r\n");
}

static void write_delete(struct slice reserved, struct buffer *out)
{
    buffer_printf(out, "delete %llu\r\n", strtoull(reserved.data + strlen(RESERVED), NULL, 10));
}

/* Whether the message is a job. Exits if it is neither that nor a plain success. */
static bool holds_job(const struct load *load, struct slice message)
{
    static const char *const successes[] = {"INSERTED ", "DELETED", "USING ", "WATCHING "};
    for (size_t i = 0; i < COUNT_OF(successes); i++)
        if (starts_with(message, successes[i]))
            return false;
    expect_payload(load, message, 2);
    return true;
}

static void greet(const struct load *load, struct buffer *out)
{
    if (load->role == CALL)
        buffer_append_string(out, "watch results\r\nignore default\r\n");
    else if (load->role != SUBMIT)
        buffer_append_string(out, "use results\r\nreserve\r\n");
}

static void request(const struct load *load, UNUSED int64_t serial, struct buffer *out)
{
    write_put(load, out);
    if (load->role == CALL)
        buffer_append_string(out, "reserve\r\n");
}

static bool answer(const struct load *load, struct slice message, struct buffer *out)
{
    if (!holds_job(load, message))
        return load->role == SUBMIT;
    write_delete(message, out);
    return true;
}

static bool take(const struct load *load, struct slice message, struct buffer *out)
{
    if (!holds_job(load, message)) {
        if (load->role == CONSUME && starts_with(message, "DELETED"))
            buffer_append_string(out, "reserve\r\n");
        return false;
    }
    if (load->role == RESPOND)
        write_put(load, out);
    write_delete(message, out);
    if (load->role == RESPOND)
        buffer_append_string(out, "reserve\r\n");
    return true;
}

const struct protocol beanstalkd_protocol = {.name = "beanstalkd",
                                             .frame = frame,
                                             .greet = greet,
                                             .request = request,
                                             .answer = answer,
                                             .consume = take};
