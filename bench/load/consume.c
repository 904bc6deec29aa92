/* A peer's consumer: a process with one connection, like one of executord's workers. */
#include "bench/load/load.h"

void consume(const struct load *load)
{
    _Atomic int64_t *tally = open_tally();
    struct stream stream = stream_connect(load->address);
    load->protocol->greet(load, &stream.out);
    for (stream_flush(&stream); stream_fill(&stream); stream_flush(&stream))
        for (size_t size; (size = load->protocol->frame(stream_input(&stream)));) {
            if (load->protocol->consume(load, (struct slice){stream.in.data, size}, &stream.out))
                ++*tally;
            buffer_consume(&stream.in, size);
        }
}
