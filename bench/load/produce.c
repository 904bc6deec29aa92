/* Producers: one thread keeps `depth` requests in flight on each connection. The time runs from the
 * first request to the last answer. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "bench/load/load.h"

#define PATIENCE_MS 60000

struct connection {
    struct stream stream;
    int64_t in_flight;
    int64_t sent_ns;
};

struct run {
    const struct load *load;
    struct connection *connections;
    int events;
    int64_t start_ns, end_ns;
    int64_t sent, answered;
    _Atomic int64_t *tally; /* only with a limit on the backlog */
    int64_t tally_at_start;
    bool held;               /* that limit has left a connection below its depth */
    struct buffer latencies; /* of int64_t; only at depth 1 */
};

static volatile sig_atomic_t told_to_stop;

static void stop(UNUSED int signal)
{
    told_to_stop = true;
}

static bool sending(const struct run *run, int64_t now_ns)
{
    return !run->sent || (!told_to_stop && now_ns < run->end_ns && run->sent < run->load->count);
}

static int64_t backlog_room(const struct run *run)
{
    if (!run->tally)
        return INT64_MAX;
    return run->load->backlog - (run->sent - (*run->tally - run->tally_at_start));
}

static void top_up(struct run *run, struct connection *connection)
{
    const struct load *load = run->load;
    int64_t now_ns = clock_now_ns(), room = backlog_room(run);
    for (; connection->in_flight < load->depth && sending(run, now_ns); room--) {
        if (room <= 0) {
            run->held = true;
            break;
        }
        load->protocol->request(load, run->sent++, &connection->stream.out);
        connection->in_flight++;
        connection->sent_ns = now_ns;
    }
    stream_flush(&connection->stream);
}

static void top_up_all(struct run *run)
{
    run->held = false;
    for (int64_t i = 0; i < run->load->connections; i++)
        top_up(run, &run->connections[i]);
}

static void take_answers(struct run *run, struct connection *connection)
{
    const struct load *load = run->load;
    struct stream *stream = &connection->stream;
    if (!stream_fill(stream))
        errx(1, "the server closed the connection");
    for (size_t size; (size = load->protocol->frame(stream_input(stream)));) {
        if (load->protocol->answer(load, (struct slice){stream->in.data, size}, &stream->out)) {
            connection->in_flight--;
            run->answered++;
            if (load->depth == 1) {
                int64_t latency_ns = clock_now_ns() - connection->sent_ns;
                buffer_append(&run->latencies, &latency_ns, sizeof latency_ns);
            }
        }
        buffer_consume(&stream->in, size);
    }
}

static void serve_events(struct run *run)
{
    struct epoll_event ready[256];
    int count = epoll_wait(run->events, ready, COUNT_OF(ready), run->held ? 1 : PATIENCE_MS);
    if (count < 0 && errno != EINTR)
        err(1, "epoll_wait");
    if (count == 0 && !run->held)
        errx(1, "no answer for %d s", PATIENCE_MS / 1000);
    for (int i = 0; i < count; i++) {
        take_answers(run, ready[i].data.ptr);
        if (run->load->pause_ns)
            sleep_ns(run->load->pause_ns);
        top_up(run, ready[i].data.ptr);
    }
    if (run->held)
        top_up_all(run);
}

static void connect_all(struct run *run)
{
    const struct load *load = run->load;
    run->events = epoll_create1(0);
    run->connections = calloc(load->connections, sizeof *run->connections);
    if (run->events < 0 || !run->connections)
        err(1, "connections");
    for (int64_t i = 0; i < load->connections; i++) {
        struct connection *connection = &run->connections[i];
        connection->stream = stream_connect(load->address);
        struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
        if (epoll_ctl(run->events, EPOLL_CTL_ADD, connection->stream.input, &event))
            err(1, "epoll_ctl");
        if (load->protocol->greet)
            load->protocol->greet(load, &connection->stream.out);
    }
}

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void report(const struct run *run, int64_t elapsed_ns)
{
    if (run->latencies.failed)
        errx(1, "out of memory");
    printf("{\"count\": %" PRId64 ", \"rate\": %f, \"start_ns\": %" PRId64, run->answered,
           (double)run->answered * SECOND / (double)elapsed_ns, run->start_ns);
    int64_t *sorted = (int64_t *)run->latencies.data;
    size_t count = run->latencies.size / sizeof *sorted;
    if (count) {
        qsort(sorted, count, sizeof *sorted, ascending);
        int64_t p50 = sorted[count / 2], p99 = sorted[count * 99 / 100], max = sorted[count - 1];
        printf(", \"p50\": %.1f, \"p99\": %.1f, \"max\": %.1f", (double)p50 / MICROSECOND,
               (double)p99 / MICROSECOND, (double)max / MICROSECOND);
    }
    puts("}");
}

void produce(const struct load *load)
{
    static struct run run; /* lasts until the process ends */
    run.load = load;
    signal(SIGTERM, stop);
    if (load->backlog) {
        run.tally = open_tally();
        run.tally_at_start = *run.tally;
    }
    connect_all(&run);
    run.start_ns = clock_now_ns();
    run.end_ns = clock_add(run.start_ns, load->duration_ns);
    top_up_all(&run);
    while (run.answered < run.sent || run.held)
        serve_events(&run);
    report(&run, clock_now_ns() - run.start_ns);
}
