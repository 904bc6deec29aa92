/* Opens an embedded executor and keeps it saturated until SIGINT or SIGTERM. It prints a line
 * whenever the pool's size changes, so `executorctl tune` can be watched at work.
 *
 *     EXECUTORD_SOCKET=executord.sock build/examples/service search-fanout
 */
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "client/executor.h"

#define MOST_SUBMITS_AT_ONCE 1000

static const struct timespec task_time = {.tv_nsec = 20000000};
static const struct timespec refill_interval = {.tv_nsec = 5000000};

static int call_backend(void *argument)
{
    (void)argument;
    if (executor_should_stop())
        return executor_fail("gave up before calling the backend");
    return nanosleep(&task_time, NULL);
}

static void refill(executor_pool *pool, const struct executor_pool_status *status)
{
    struct executor_job job = {.run = call_backend};
    uint64_t load = status->active + status->queued, capacity = status->max + status->queue;
    for (uint64_t added = 0; load + added < capacity && added < MOST_SUBMITS_AT_ONCE; added++)
        if (executor_pool_try_submit(pool, &job, NULL) != EXECUTOR_OK)
            return;
}

static void show_change(const struct executor_pool_status *old,
                        const struct executor_pool_status *now)
{
    if (now->joined == old->joined && now->core == old->core && now->max == old->max &&
        now->threads == old->threads)
        return;
    printf("%s: core %u, max %u, threads %u\n", now->joined ? "joined" : "on its own", now->core,
           now->max, now->threads);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: %s EXECUTOR [TYPE]\n", argv[0]);
        return 2;
    }
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop_signals, NULL);

    executor_pool *pool;
    struct executor_pool_options options = {.type = argc == 3 ? argv[2] : "io",
                                            .join_timeout_ms = 10000};
    if (executor_pool_open(argv[1], &options, &pool) != EXECUTOR_OK) {
        fprintf(stderr, "%s\n", executor_last_error());
        return 1;
    }
    struct executor_pool_status old = {0}, now;
    do {
        executor_pool_inspect(pool, &now);
        show_change(&old, &now);
        refill(pool, &now);
        old = now;
    } while (sigtimedwait(&stop_signals, NULL, &refill_interval) < 0);

    executor_pool_stop(pool);
    return executor_pool_close(pool) != EXECUTOR_OK;
}
