#include "bench/base/measure.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/resp.h"

#define MOST_THREADS 64

int64_t parse_count(const char *text)
{
    int64_t count;
    if (!resp_parse_integer(slice_of(text), &count) || count < 0)
        errx(2, "not a count: %s", text);
    return count;
}

int64_t parse_seconds_ns(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (*end || !(seconds > 0 && seconds < 1e9))
        errx(2, "not a number of seconds: %s", text);
    return (int64_t)(seconds * SECOND);
}

void sleep_ns(int64_t duration_ns)
{
    struct timespec duration = clock_timespec(duration_ns);
    nanosleep(&duration, NULL);
}

struct slice make_payload(size_t size)
{
    char *data = malloc(size + 1);
    if (!data)
        err(1, "payload");
    for (size_t i = 0; i < size; i++)
        data[i] = (char)('A' + i % 26);
    return (struct slice){data, size};
}

void run_threads(int threads, void *(*body)(void *), void *argument)
{
    pthread_t started[MOST_THREADS];
    if (threads < 1 || threads > MOST_THREADS)
        errx(2, "the number of threads must be from 1 to %d", MOST_THREADS);
    for (int i = 0; i < threads; i++)
        if ((errno = pthread_create(&started[i], NULL, body, argument)))
            err(1, "pthread_create");
    for (int i = 0; i < threads; i++)
        pthread_join(started[i], NULL);
}

struct repetition {
    void (*step)(void);
    int64_t end_ns;
    _Atomic int64_t count;
};

static void *repeat(void *argument)
{
    struct repetition *repetition = argument;
    int64_t count = 0;
    do {
        repetition->step();
        count++;
    } while (clock_now_ns() < repetition->end_ns);
    repetition->count += count;
    return NULL;
}

void measure_steps(int threads, int64_t duration_ns, void (*step)(void))
{
    int64_t start_ns = clock_now_ns();
    struct repetition repetition = {.step = step, .end_ns = start_ns + duration_ns};
    run_threads(threads, repeat, &repetition);
    print_rate(repetition.count, clock_now_ns() - start_ns);
}

void print_rate(int64_t count, int64_t elapsed_ns)
{
    printf("{\"count\": %" PRId64 ", \"rate\": %f}\n", count,
           (double)count * SECOND / (double)elapsed_ns);
}

_Atomic int64_t *open_tally(void)
{
    const char *path = getenv("BENCH_TALLY");
    if (!path)
        errx(2, "BENCH_TALLY is not set");
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        err(1, "%s", path);
    void *tally = mmap(NULL, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (tally == MAP_FAILED)
        err(1, "%s", path);
    close(file);
    return tally;
}
