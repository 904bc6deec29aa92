/* http PATH: answers the daemon's POSTs on a Unix socket, with a thread for each connection. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench/base/measure.h"
#include "bench/base/stream.h"

static _Atomic int64_t *tally;

static size_t frame(struct slice input)
{
    size_t head = length_through(input, "\r\n\r\n");
    if (!head)
        return 0;
    size_t field = length_through((struct slice){input.data, head}, "\r\nContent-Length:");
    if (!field)
        errx(1, "a request has no Content-Length");
    size_t length = head + strtoull(input.data + field, NULL, 10);
    return length <= input.size ? length : 0;
}

static void *serve(void *argument)
{
    int connection = (int)(intptr_t)argument;
    struct stream stream = {.input = connection, .output = connection};
    for (; stream_fill(&stream); stream_flush(&stream))
        for (size_t size; (size = frame(stream_input(&stream)));) {
            ++*tally;
            buffer_append_string(&stream.out, "HTTP/1.1 204 No Content\r\n\r\n");
            buffer_consume(&stream.in, size);
        }
    buffer_free(&stream.in);
    buffer_free(&stream.out);
    close(connection);
    return NULL;
}

int main(int count, char **words)
{
    if (count != 2)
        errx(2, "usage: http PATH");
    tally = open_tally();
    int listener = listen_on_path(words[1]);
    for (intptr_t connection; (connection = accept(listener, NULL, NULL)) >= 0;) {
        pthread_t thread;
        if ((errno = pthread_create(&thread, NULL, serve, (void *)connection)))
            err(1, "pthread_create");
        pthread_detach(thread);
    }
    err(1, "accept");
}
