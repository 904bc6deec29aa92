#include <unistd.h>

#include "bench/load/load.h"

#define USAGE                                                                                      \
    "usage: load executord|redis|beanstalkd|gearman PATH|PORT submit|call|status|consume|respond"  \
    " [--OPTION VALUE]..."

static int64_t process;

void unexpected(struct slice message)
{
    errx(1, "unexpected reply: %.*s", (int)MIN(message.size, 300), message.data);
}

void expect_payload(const struct load *load, struct slice message, size_t trailer)
{
    size_t tail = load->payload.size + trailer;
    if (message.size < tail ||
        memcmp(message.data + message.size - tail, load->payload.data, load->payload.size) != 0)
        unexpected(message);
}

int64_t distinct_number(int64_t serial)
{
    /* Multiplying by an odd number permutes the numbers below a power of two. */
    uint64_t plain = (uint64_t)process << 40 | (uint64_t)serial;
    return (int64_t)(plain * UINT64_C(0x9e3779b97f4a7c15) & INT64_MAX);
}

static const struct protocol *find_protocol(const char *name)
{
    static const struct protocol *const all[] = {&executord_protocol, &redis_protocol,
                                                 &beanstalkd_protocol, &gearman_protocol};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (strcmp(name, all[i]->name) == 0)
            return all[i];
    errx(2, USAGE);
}

static enum role find_role(const char *name)
{
    static const char *const all[] = {[SUBMIT] = "submit",
                                      [CALL] = "call",
                                      [STATUS] = "status",
                                      [CONSUME] = "consume",
                                      [RESPOND] = "respond"};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (strcmp(name, all[i]) == 0)
            return (enum role)i;
    errx(2, USAGE);
}

static void set_option(struct load *load, const char *name, const char *value)
{
    const struct {
        const char *name;
        int64_t *field;
    } counts[] = {
        {"--connections", &load->connections},
        {"--depth", &load->depth},
        {"--count", &load->count},
        {"--backlog", &load->backlog},
        {"--pause-ns", &load->pause_ns},
        {"--executors", &load->executors},
        {"--first", &load->first},
        {"--values", &load->values},
        {"--due-ns", &load->due_ns},
    };
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (strcmp(name, counts[i].name) == 0) {
            *counts[i].field = parse_count(value);
            return;
        }
    if (strcmp(name, "--seconds") == 0)
        load->duration_ns = parse_seconds_ns(value);
    else if (strcmp(name, "--size") == 0)
        load->payload.size = parse_count(value);
    else if (strcmp(name, "--executor") == 0)
        load->executor = value;
    else if (strcmp(name, "--option") == 0)
        load->option = value;
    else
        errx(2, "unknown option %s", name);
}

int main(int count, char **words)
{
    static struct load load = {.payload.size = 128,
                               .connections = 1,
                               .depth = 1,
                               .duration_ns = NEVER,
                               .count = INT64_MAX,
                               .executor = "jobs"};
    if (count < 4 || count % 2)
        errx(2, USAGE);
    load.protocol = find_protocol(words[1]);
    load.address = words[2];
    load.role = find_role(words[3]);
    for (int i = 4; i < count; i += 2)
        set_option(&load, words[i], words[i + 1]);
    load.payload = make_payload(load.payload.size);
    process = getpid();

    bool consumer = load.role == CONSUME || load.role == RESPOND;
    if (consumer ? !load.protocol->consume
                 : load.role == STATUS && load.protocol != &executord_protocol)
        errx(2, "%s has no role %s", words[1], words[3]);
    if (!load.connections || !load.depth || !load.count)
        errx(2, "--connections, --depth and --count must be at least 1");
    if (consumer)
        consume(&load);
    else
        produce(&load);
    return 0;
}
