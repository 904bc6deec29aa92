/* Empty tasks through a pool in this process, after a warm-up. */
#include <stdalign.h>

#include "bench/pools/contender.h"

/* One for each pool thread, so that counting shares no cache line. */
static struct {
    alignas(128) _Atomic int64_t tasks;
} counters[256];
static atomic_uint counters_taken;

static int producers;
static int64_t submitted;

void count_task(void)
{
    static _Thread_local _Atomic int64_t *mine;
    if (!mine)
        mine = &counters[counters_taken++ % COUNT_OF(counters)].tasks;
    atomic_fetch_add_explicit(mine, 1, memory_order_relaxed);
}

static int64_t tasks_run(void)
{
    int64_t sum = 0;
    for (size_t i = 0; i < MIN(counters_taken, COUNT_OF(counters)); i++)
        sum += counters[i].tasks;
    return sum;
}

static void *submit_share(UNUSED void *argument)
{
    for (int left = ROUND / producers; left; left--)
        contender_submit();
    return NULL;
}

static void run_round(void)
{
    run_threads(producers, submit_share, NULL);
    submitted += ROUND / producers * producers;
    while (tasks_run() < submitted)
        sleep_ns(50 * MICROSECOND);
}

static void run_round_trips(void)
{
    for (int i = 0; i < 100; i++, submitted++)
        contender_submit_and_wait();
}

static int64_t run_for(int64_t duration_ns)
{
    int64_t start_ns = clock_now_ns(), elapsed_ns;
    do
        producers ? run_round() : run_round_trips();
    while ((elapsed_ns = clock_now_ns() - start_ns) < duration_ns);
    return elapsed_ns;
}

int main(int count, char **words)
{
    if (count != 5)
        errx(2, "usage: %s SECONDS PRODUCERS THREADS SOCKET (no producers: round trips)", words[0]);
    int64_t duration_ns = parse_seconds_ns(words[1]);
    producers = parse_count(words[2]);
    contender_open(parse_count(words[3]), words[4]);
    run_for(MIN(duration_ns, SECOND) / 4);
    int64_t before = submitted, elapsed_ns = run_for(duration_ns);
    contender_close();
    if (tasks_run() != submitted)
        errx(1, "the number of tasks that ran is not the number submitted");
    print_rate(submitted - before, elapsed_ns);
    return 0;
}
