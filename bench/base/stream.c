#include "bench/base/stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "bench/base/measure.h"

typedef int attach_function(int socket, __CONST_SOCKADDR_ARG address, socklen_t size);

static int open_unix(const char *path, attach_function *attach)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        errx(2, "too long for a socket: %s", path);
    memcpy(address.sun_path, path, strlen(path));
    int opened = socket(AF_UNIX, SOCK_STREAM, 0);
    if (opened < 0 || attach(opened, (struct sockaddr *)&address, sizeof address))
        err(1, "%s", path);
    return opened;
}

static int connect_loopback(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(parse_count(port)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int opened = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    if (opened < 0 || setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        connect(opened, (struct sockaddr *)&address, sizeof address))
        err(1, "port %s", port);
    return opened;
}

struct stream stream_connect(const char *address)
{
    int opened = strchr(address, '/') ? open_unix(address, connect) : connect_loopback(address);
    return (struct stream){.input = opened, .output = opened};
}

int listen_on_path(const char *path)
{
    int listener = open_unix(path, bind);
    if (listen(listener, SOMAXCONN))
        err(1, "%s", path);
    return listener;
}

bool stream_fill(struct stream *stream)
{
    char *room = buffer_reserve(&stream->in, 16 * KIB);
    if (!room)
        errx(1, "out of memory");
    ssize_t size = read(stream->input, room, buffer_room(&stream->in));
    if (size < 0)
        err(1, "read");
    stream->in.size += size;
    return size > 0;
}

void stream_flush(struct stream *stream)
{
    if (stream->out.failed)
        errx(1, "out of memory");
    while (stream->out.size) {
        ssize_t size = write(stream->output, stream->out.data, stream->out.size);
        if (size < 0)
            err(1, "write");
        buffer_consume(&stream->out, size);
    }
}

size_t length_through(struct slice input, const char *ending)
{
    const char *found = input.size ? memmem(input.data, input.size, ending, strlen(ending)) : NULL;
    return found ? found - input.data + strlen(ending) : 0;
}

size_t length_of_counted(struct slice input, const char *ending, size_t trailer)
{
    size_t line = length_through(input, ending);
    if (!line)
        return 0;
    const char *count = memrchr(input.data, ' ', line);
    if (!count)
        errx(1, "no byte count in: %.*s", (int)line, input.data);
    size_t length = line + strtoull(count, NULL, 10) + trailer;
    return length <= input.size ? length : 0;
}
