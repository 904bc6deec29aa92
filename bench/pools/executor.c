#include <stdio.h>

#include "bench/pools/contender.h"
#include "client/executor_pool.h"

static executor_pool *pool;

static int run(UNUSED void *argument)
{
    count_task();
    return 0;
}

static const struct executor_job job = {.run = run};

static void check(enum executor_code code)
{
    if (code)
        errx(1, "%s", executor_last_error());
}

void contender_open(int threads, const char *socket)
{
    char settings[64];
    snprintf(settings, sizeof settings, "core=%d max=%d queue=%d", threads, threads, ROUND);
    struct executor_pool_options options = {.fallback = settings, .socket_path = socket};
    struct executor_pool_status status;
    check(executor_pool_open("jobs", &options, &pool));
    check(executor_pool_inspect(pool, &status));
    if (!status.joined)
        warnx("the pool has not joined the daemon, so it reports no figures");
}

void contender_submit(void)
{
    check(executor_pool_submit(pool, &job, NULL));
}

void contender_submit_and_wait(void)
{
    executor_future *future;
    check(executor_pool_submit(pool, &job, &future));
    check(executor_future_wait(future, EXECUTOR_FOREVER));
    executor_future_free(future);
}

void contender_close(void)
{
    check(executor_pool_close(pool));
}
