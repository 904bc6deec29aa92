#include "bench/base/measure.h"
#include "bench/base/stream.h"

int main(void)
{
    static struct stream stream = {.input = 3, .output = 4};
    _Atomic int64_t *tally = open_tally();
    buffer_append_string(&stream.out, "READY\n");
    for (stream_flush(&stream); stream_fill(&stream); stream_flush(&stream))
        for (size_t size; (size = length_of_counted(stream_input(&stream), "\n", 0));) {
            ++*tally;
            buffer_append_string(&stream.out, "OK 0\n");
            buffer_consume(&stream.in, size);
        }
    return 0;
}
