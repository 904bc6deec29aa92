#include "daemon/handlers/relay.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/base/containers.h"
#include "daemon/base/log.h"
#include "daemon/handlers/descriptors.h"
#include "daemon/handlers/process.h"

#define LONGEST_LINE (2 * KIB)
#define READ_SIZE (16 * KIB)

struct relay_stream {
    atomic_uint references; /* the relay's and the worker's */
    char *label;
    struct relay_stream *prev, *next;

    pthread_mutex_t lock;
    int fd;
    struct buffer line;
    struct buffer tail;
};

struct relay {
    int epoll;
    int quit; /* an eventfd */
    pthread_t thread;
    pthread_mutex_t lock;
    struct relay_stream *streams;
};

static void log_line(struct relay_stream *stream)
{
    if (stream->line.size)
        log_info("%s: %s", stream->label, buffer_string(&stream->line));
    buffer_consume(&stream->line, stream->line.size);
}

static void log_bytes(struct relay_stream *stream, struct slice bytes)
{
    for (const char *byte = bytes.data; byte < bytes.data + bytes.size; byte++) {
        if (*byte == '\0')
            buffer_append_string(&stream->line, "\\x00");
        else if (*byte != '\n')
            buffer_append(&stream->line, byte, 1);
        if (*byte == '\n' || stream->line.size >= LONGEST_LINE)
            log_line(stream);
    }
}

/* With the stream's lock held. Returns false at end of file. */
static bool read_once(struct relay_stream *stream)
{
    char bytes[READ_SIZE];
    ssize_t size = read(stream->fd, bytes, sizeof bytes);
    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    tail_append(&stream->tail, (struct slice){bytes, size});
    log_bytes(stream, (struct slice){bytes, size});
    return true;
}

static void read_remainder(struct relay_stream *stream)
{
    for (size_t n = howmany(pipe_unread(stream->fd), READ_SIZE); n > 0; n--)
        read_once(stream);
}

static void remove_stream(struct relay *relay, struct relay_stream *stream)
{
    pthread_mutex_lock(&relay->lock);
    DL_DELETE(relay->streams, stream);
    pthread_mutex_unlock(&relay->lock);

    pthread_mutex_lock(&stream->lock);
    read_remainder(stream);
    log_line(stream);
    epoll_ctl(relay->epoll, EPOLL_CTL_DEL, stream->fd, NULL);
    fd_close(&stream->fd);
    pthread_mutex_unlock(&stream->lock);
    relay_stream_release(stream);
}

static void *relay_run(void *context)
{
    struct relay *relay = context;
    pthread_setname_np(pthread_self(), "worker-log");
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(relay->epoll, &event, 1, -1) != 1)
            continue;
        struct relay_stream *stream = event.data.ptr;
        if (!stream)
            return NULL;
        pthread_mutex_lock(&stream->lock);
        bool open = read_once(stream);
        pthread_mutex_unlock(&stream->lock);
        if (!open)
            remove_stream(relay, stream);
    }
}

static bool watch(const struct relay *relay, int fd, struct relay_stream *stream)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = stream};
    return epoll_ctl(relay->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void destroy(struct relay *relay)
{
    fd_close(&relay->epoll);
    fd_close(&relay->quit);
    pthread_mutex_destroy(&relay->lock);
    free(relay);
}

struct relay *relay_new(struct buffer *error)
{
    struct relay *relay = NEW(struct relay);
    pthread_mutex_init(&relay->lock, NULL);
    relay->epoll = epoll_create1(EPOLL_CLOEXEC);
    relay->quit = eventfd(0, EFD_CLOEXEC);
    if (relay->epoll >= 0 && relay->quit >= 0 && watch(relay, relay->quit, NULL) &&
        (errno = pthread_create(&relay->thread, NULL, relay_run, relay)) == 0)
        return relay;
    buffer_printf(error, "cannot start the thread that logs the workers' output: %m");
    destroy(relay);
    return NULL;
}

void relay_free(struct relay *relay)
{
    if (!relay)
        return;
    eventfd_write(relay->quit, 1);
    pthread_join(relay->thread, NULL);
    struct relay_stream *stream, *next;
    DL_FOREACH_SAFE(relay->streams, stream, next) {
        remove_stream(relay, stream);
    }
    destroy(relay);
}

static void free_stream(struct relay_stream *stream)
{
    fd_close(&stream->fd);
    pthread_mutex_destroy(&stream->lock);
    buffer_free(&stream->line);
    buffer_free(&stream->tail);
    free(stream->label);
    free(stream);
}

struct relay_stream *relay_add(struct relay *relay, int fd, const char *executor, pid_t pid)
{
    struct relay_stream *stream = NEW(struct relay_stream);
    stream->references = 2;
    stream->label = format_string("%s[%d]", executor, pid);
    stream->fd = fd;
    pthread_mutex_init(&stream->lock, NULL);
    pthread_mutex_lock(&relay->lock);
    bool watched = watch(relay, fd, stream);
    if (watched)
        DL_APPEND(relay->streams, stream);
    pthread_mutex_unlock(&relay->lock);
    if (watched)
        return stream;
    free_stream(stream);
    return NULL;
}

void relay_stream_tail(struct relay_stream *stream, struct buffer *out)
{
    pthread_mutex_lock(&stream->lock);
    read_remainder(stream);
    buffer_append(out, stream->tail.data, stream->tail.size);
    pthread_mutex_unlock(&stream->lock);
}

void relay_stream_release(struct relay_stream *stream)
{
    if (stream && --stream->references == 0)
        free_stream(stream);
}
