/* Opening, configuring and closing this process's instance of an executor. */
#include "client/embedded/internal.h"

#include <stdlib.h>

#include "client/deadline.h"
#include "client/embedded/settings_text.h"
#include "client/error.h"
#include "common/settings_layer.h"

#define DEFAULT_JOIN_TIMEOUT_MS 1000

enum executor_code instance_refuse(const executor_pool *pool)
{
    if (!pool)
        return error_set(EXECUTOR_INVALID, "there is no pool");
    return error_set(EXECUTOR_SHUTDOWN,
                     "the pool %s stayed with the parent process; open it after fork()",
                     pool->name);
}

void instance_configure(executor_pool *pool, const struct settings *settings)
{
    /* A grow_after of 0 needs no timer, and a tiny one must not wake the keeper for each task. */
    int64_t growth_ns = MAX(settings->pool.grow_after_ns ?: NEVER, MILLISECOND);
    pool->patience_ns = MIN(growth_ns, settings->queue_timeout_ns);
    pool->by_priority = settings->pool.order == POOL_PRIORITY;
    pool->timeout_ns = settings->timeout_ns;
    pool->queue_timeout_ns = settings->queue_timeout_ns;
    pool->limited = MIN(settings->timeout_ns, settings->queue_timeout_ns) != NEVER;
    pthread_mutex_lock(&pool->lock);
    pool->settings = settings->pool;
    pool_configure(pool->inner, &settings->pool);
    pthread_mutex_unlock(&pool->lock);
}

static enum executor_code read_fallback(const char *text, uint32_t cpus, struct settings *settings)
{
    struct buffer problem = {0};
    enum executor_code code = EXECUTOR_OK;
    if (!settings_from_caller(text, cpus, settings, &problem))
        code =
            problem.failed
                ? error_no_memory()
                : error_set(
                      EXECUTOR_INVALID,
                      "the fallback, which is cpu, io or burst and key=value words, is wrong: %s",
                      buffer_string(&problem));
    buffer_free(&problem);
    return code;
}

static enum executor_code first_settings(struct link *link,
                                         const struct executor_pool_options *options,
                                         struct settings *settings)
{
    enum executor_code code = EXECUTOR_OK;
    if (options->fallback && (code = read_fallback(options->fallback, link->cpus, settings)))
        return code;
    code = link_await_settings(link,
                               deadline_after(options->join_timeout_ms ?: DEFAULT_JOIN_TIMEOUT_MS));
    if (!code)
        *settings = link->settings;
    if (!code || options->fallback)
        return EXECUTOR_OK;
    if (code == EXECUTOR_NOTFOUND || code == EXECUTOR_DENIED || code == EXECUTOR_ERR)
        return code;
    struct settings_layer type;
    if (!options->type || !settings_layer_builtin(&type, options->type))
        return error_set(code, "%s; to start without it, give a built-in type or a fallback",
                         executor_last_error());
    *settings = settings_layer_resolve(&type, link->cpus, false);
    return EXECUTOR_OK;
}

static enum executor_code start(executor_pool *pool, const char *name,
                                const struct executor_pool_options *options)
{
    struct settings settings = {0};
    pool->name = strdup(name);
    if (!pool->name)
        return error_no_memory();
    enum executor_code code =
        link_init(&pool->link, name, options) ?: first_settings(&pool->link, options, &settings);
    if (code)
        return code;
    /* No thread starts until all that it reads is in place. */
    struct pool_hooks hooks = workers_hooks(pool);
    if (pool_create(name, &(struct pool_settings){.max = 1}, &hooks, &pool->inner) < 0)
        return error_no_memory();
    instance_configure(pool, &settings);
    pool->joined = pool->link.state == LINK_JOINED;
    return keeper_adopt(pool);
}

static void destroy(executor_pool *pool)
{
    link_free(&pool->link);
    pool_destroy(pool->inner);
    spares_free(&pool->spares);
    free(pool->name);
    free(pool);
}

enum executor_code executor_pool_open(const char *name, const struct executor_pool_options *options,
                                      executor_pool **pool)
{
    struct executor_pool_options given = options ? *options : (struct executor_pool_options){0};
    if (!name || !*name)
        return error_set(EXECUTOR_INVALID, "the pool has no name");
    if (!pool || given.join_timeout_ms < 0)
        return error_set(EXECUTOR_INVALID, "%s",
                         pool ? "the timeout is negative" : "there is nowhere to put the pool");
    executor_pool *made = malloc(sizeof *made);
    if (!made)
        return error_no_memory();
    *made = (executor_pool){.options = {.context = given.context,
                                        .thread_start = given.thread_start,
                                        .thread_stop = given.thread_stop,
                                        .rejected = given.rejected},
                            .generation = process_generation,
                            .timers_due_ns = NEVER,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .no_visitors = PTHREAD_COND_INITIALIZER,
                            .tally.lock = PTHREAD_MUTEX_INITIALIZER,
                            .spares.lock = PTHREAD_MUTEX_INITIALIZER};
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    enum executor_code code = start(made, name, &given);
    if (code)
        destroy(made);
    else
        *pool = made;
    pthread_setcancelstate(cancel_state, NULL);
    return code;
}

enum executor_code executor_pool_inspect(executor_pool *pool, struct executor_pool_status *status)
{
    enum executor_code code = instance_check(pool);
    if (code || !status)
        return code;
    pthread_mutex_lock(&pool->lock);
    struct pool_figures figures = pool_figures(pool->inner);
    *status = (struct executor_pool_status){.joined = pool->joined,
                                            .core = pool->settings.core,
                                            .max = pool->settings.max,
                                            .queue = pool->settings.queue,
                                            .threads = figures.threads,
                                            .active = figures.active,
                                            .queued = figures.queued};
    pthread_mutex_unlock(&pool->lock);
    return EXECUTOR_OK;
}

enum executor_code executor_pool_drain(executor_pool *pool)
{
    enum executor_code code = instance_check(pool);
    if (!code)
        pool_drain(pool->inner);
    return code;
}

enum executor_code executor_pool_stop(executor_pool *pool)
{
    enum executor_code code = instance_check(pool);
    if (code)
        return code;
    struct frame visit;
    visit_begin(pool, &visit);
    /* In this order, so that a task which stops cannot make way for a queued one. */
    struct pool_task *unstarted = pool_stop(pool->inner);
    pool->stopped = true;
    task_abandon_all(pool, unstarted, ENDING_STOPPED);
    visit_end(&visit);
    return EXECUTOR_OK;
}

static bool await_end(executor_pool *pool, int64_t deadline_ns)
{
    if (!pool_await_termination(pool->inner, deadline_ns))
        return false;
    struct timespec deadline = clock_timespec(deadline_ns);
    pthread_mutex_lock(&pool->lock);
    while (pool->visitors > 0 &&
           pthread_cond_clockwait(&pool->no_visitors, &pool->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    bool ended = pool->visitors == 0;
    pthread_mutex_unlock(&pool->lock);
    return ended;
}

static enum executor_code refuse_own_wait(const executor_pool *pool)
{
    return error_set(EXECUTOR_DEADLOCK, "the pool %s cannot end while this thread waits for it",
                     pool->name);
}

enum executor_code executor_pool_await(executor_pool *pool, int64_t timeout_ms)
{
    enum executor_code code = instance_check(pool);
    if (code)
        return code;
    if (timeout_ms < 0)
        return error_set(EXECUTOR_INVALID, "the timeout is negative");
    if (frames_include(pool))
        return refuse_own_wait(pool);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool ended = await_end(pool, deadline_after(timeout_ms));
    pthread_setcancelstate(cancel_state, NULL);
    return ended ? EXECUTOR_OK
                 : error_set(EXECUTOR_TIMEOUT, "the pool %s has not ended", pool->name);
}

enum executor_code executor_pool_close(executor_pool *pool)
{
    /* After a fork its locks may be held for good, so the child's copy is left as it is. */
    if (!pool || pool->generation != process_generation)
        return EXECUTOR_OK;
    if (frames_include(pool) || on_keeper)
        return refuse_own_wait(pool);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pool_drain(pool->inner);
    await_end(pool, NEVER);
    keeper_release(pool);
    destroy(pool);
    pthread_setcancelstate(cancel_state, NULL);
    return EXECUTOR_OK;
}
