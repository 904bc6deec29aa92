/* Gearman's binary packets: a header, then arguments with a NUL between them. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

#include "bench/load/load.h"

enum packet {
    CAN_DO = 1,
    PRE_SLEEP = 4,
    NOOP = 6,
    SUBMIT_JOB = 7,
    JOB_CREATED = 8,
    GRAB_JOB = 9,
    NO_JOB = 10,
    JOB_ASSIGN = 11,
    WORK_COMPLETE = 13,
    SUBMIT_JOB_BG = 18,
};

struct header {
    char magic[4];
    uint32_t type, size; /* big-endian */
};

static const struct slice NOTHING = {"", 0};

static struct header read_header(struct slice message)
{
    struct header header;
    memcpy(&header, message.data, sizeof header);
    return header;
}

static size_t frame(struct slice input)
{
    if (input.size < sizeof(struct header))
        return 0;
    size_t length = sizeof(struct header) + ntohl(read_header(input).size);
    return length <= input.size ? length : 0;
}

static void write_packet(struct buffer *out, enum packet type, struct slice names,
                         struct slice data)
{
    struct header header = {{0, 'R', 'E', 'Q'}, htonl(type), htonl(names.size + data.size)};
    buffer_append(out, &header, sizeof header);
    buffer_append(out, names.data, names.size);
    buffer_append(out, data.data, data.size);
}

static void greet(const struct load *load, struct buffer *out)
{
    if (load->role != CONSUME && load->role != RESPOND)
        return;
    write_packet(out, CAN_DO, slice_of("jobs"), NOTHING);
    write_packet(out, GRAB_JOB, NOTHING, NOTHING);
}

/* The SQLite queue keeps one row for each unique id, so every job needs its own. */
static void request(const struct load *load, int64_t serial, struct buffer *out)
{
    char names[32];
    size_t size = snprintf(names, sizeof names, "jobs%c%" PRId64, 0, distinct_number(serial)) + 1;
    write_packet(out, load->role == CALL ? SUBMIT_JOB : SUBMIT_JOB_BG, (struct slice){names, size},
                 load->payload);
}

static bool answer(const struct load *load, struct slice message, UNUSED struct buffer *out)
{
    if (ntohl(read_header(message).type) == JOB_CREATED)
        return load->role == SUBMIT;
    expect_payload(load, message, 0);
    return true;
}

static bool take(const struct load *load, struct slice message, struct buffer *out)
{
    enum packet type = ntohl(read_header(message).type);
    if (type == JOB_ASSIGN) {
        expect_payload(load, message, 0);
        const char *handle = message.data + sizeof(struct header);
        write_packet(out, WORK_COMPLETE, (struct slice){handle, strlen(handle) + 1},
                     load->role == RESPOND ? load->payload : NOTHING);
    } else if (type != NO_JOB && type != NOOP) {
        unexpected(message);
    }
    write_packet(out, type == NO_JOB ? PRE_SLEEP : GRAB_JOB, NOTHING, NOTHING);
    return type == JOB_ASSIGN;
}

const struct protocol gearman_protocol = {.name = "gearman",
                                          .frame = frame,
                                          .greet = greet,
                                          .request = request,
                                          .answer = answer,
                                          .consume = take};
