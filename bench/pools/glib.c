#include <glib.h>

#include "bench/pools/contender.h"

static GThreadPool *pool;
static GAsyncQueue *results; /* GLib has no futures */

/* A task is the queue for its result, or else the pool. */
static void run(void *task, UNUSED void *context)
{
    count_task();
    if (task == results)
        g_async_queue_push(results, task);
}

void contender_open(int threads, UNUSED const char *socket)
{
    results = g_async_queue_new();
    pool = g_thread_pool_new(run, NULL, threads, TRUE, NULL);
    if (!pool)
        errx(1, "g_thread_pool_new failed");
}

void contender_submit(void)
{
    g_thread_pool_push(pool, pool, NULL);
}

void contender_submit_and_wait(void)
{
    g_thread_pool_push(pool, results, NULL);
    g_async_queue_pop(results);
}

void contender_close(void)
{
    g_thread_pool_free(pool, FALSE, TRUE);
}
