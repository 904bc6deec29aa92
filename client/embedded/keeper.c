/* The background thread, which serves every open pool's link and timers. It starts with the first
 * pool and leaves after the last. */
#include "client/embedded/internal.h"

#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "client/error.h"
#include "common/threads.h"

#define OUT_OF_MEMORY_PAUSE_MS 10

unsigned process_generation;
_Thread_local bool on_keeper;

/* Guards what follows, and is held across fork(). */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static executor_pool *arrivals;
static int wake_fd = -1; /* open while the thread runs */
static bool watching_forks;

/* The thread's own. */
struct keeper {
    executor_pool *pools;
    struct buffer watches; /* a struct pollfd for each pool, then for wake_fd */
};

void keeper_wake(void)
{
    if (on_keeper)
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    eventfd_write(wake_fd, 1);
    pthread_setcancelstate(cancel_state, NULL);
}

static void report(executor_pool *pool)
{
    if (pool->link.state != LINK_JOINED)
        return;
    struct figures figures;
    workers_gather(pool, &figures);
    link_report(&pool->link, &figures);
}

/* Also runs the timers, for new settings and for a thread that could not be created. */
static void serve_link(executor_pool *pool)
{
    enum link_news news = link_step(&pool->link);
    if (news == LINK_HAS_SETTINGS)
        instance_configure(pool, &pool->link.settings);
    pool->joined = pool->link.state == LINK_JOINED;
    timers_run(pool);
    if (news != LINK_NOTHING)
        report(pool);
}

static void release(struct keeper *keeper, executor_pool *pool)
{
    report(pool);
    DL_DELETE(keeper->pools, pool);
    pthread_mutex_lock(&lock);
    pool->left = true;
    pthread_cond_broadcast(&released);
    pthread_mutex_unlock(&lock);
}

static void serve(struct keeper *keeper, executor_pool *pool, bool link_is_ready)
{
    int64_t now_ns = clock_now_ns();
    if (pool->leaving)
        release(keeper, pool);
    else if (link_is_ready || pool->link.rejoin_ns <= now_ns)
        serve_link(pool);
    else if (pool->timers_due_ns <= now_ns)
        timers_run(pool);
}

/* Returns NULL if memory ran out. */
static const struct pollfd *await_events(struct keeper *keeper)
{
    struct buffer *watches = &keeper->watches;
    int64_t due_ns = NEVER;
    executor_pool *pool;
    buffer_consume(watches, watches->size);
    DL_FOREACH(keeper->pools, pool) {
        struct pollfd watch = link_watch(&pool->link);
        buffer_append(watches, &watch, sizeof watch);
        int64_t timers_due_ns = pool->leaving ? 0 : pool->timers_due_ns;
        due_ns = MIN(due_ns, MIN(timers_due_ns, pool->link.rejoin_ns));
    }
    struct pollfd wake = {.fd = wake_fd, .events = POLLIN};
    buffer_append(watches, &wake, sizeof wake);

    struct pollfd *all = (struct pollfd *)watches->data;
    size_t count = watches->size / sizeof *all;
    if (watches->failed || poll(all, count, clock_poll_timeout(due_ns, clock_now_ns())) < 0) {
        buffer_free(watches);
        poll(NULL, 0, OUT_OF_MEMORY_PAUSE_MS);
        return NULL;
    }
    if (all[count - 1].revents)
        eventfd_read(wake_fd, &(eventfd_t){0});
    return all;
}

/* Returns false if the thread is no longer needed. */
static bool take_arrivals(struct keeper *keeper)
{
    pthread_mutex_lock(&lock);
    DL_CONCAT(keeper->pools, arrivals);
    arrivals = NULL;
    if (!keeper->pools) {
        close(wake_fd);
        wake_fd = -1;
    }
    pthread_mutex_unlock(&lock);
    return keeper->pools != NULL;
}

static void *keeper_main(void *unused UNUSED)
{
    struct keeper keeper = {0};
    on_keeper = true;
    pthread_setname_np(pthread_self(), "libexecutor");
    while (take_arrivals(&keeper)) {
        const struct pollfd *watch = await_events(&keeper);
        executor_pool *pool, *following;
        DL_FOREACH_SAFE(keeper.pools, pool, following)
            serve(&keeper, pool, watch && (watch++)->revents);
    }
    buffer_free(&keeper.watches);
    return NULL;
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

/* The pools' sockets are closed along with every other connection. */
static void forget_parent(void)
{
    process_generation++;
    if (wake_fd >= 0)
        close(wake_fd);
    wake_fd = -1;
    arrivals = NULL;
    pthread_cond_init(&released, NULL);
    unlock_after_fork();
}

static void watch_forks(void)
{
    watching_forks = pthread_atfork(lock_for_fork, unlock_after_fork, forget_parent) == 0;
}

static enum executor_code start_thread(void)
{
    int fd = descriptor_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (fd < 0)
        return error_set(EXECUTOR_NO_MEMORY, "cannot make an eventfd: %s", strerrordesc_np(-fd));
    pthread_t thread;
    if (thread_create(&thread, keeper_main, NULL) != 0) {
        close(fd);
        return error_set(EXECUTOR_NO_MEMORY, "cannot start the library's background thread");
    }
    pthread_detach(thread);
    wake_fd = fd;
    return EXECUTOR_OK;
}

enum executor_code keeper_adopt(executor_pool *pool)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (!watching_forks)
        return error_no_memory();
    report(pool);
    pthread_mutex_lock(&lock);
    enum executor_code code = wake_fd < 0 ? start_thread() : EXECUTOR_OK;
    if (!code) {
        DL_APPEND(arrivals, pool);
        keeper_wake();
    }
    pthread_mutex_unlock(&lock);
    return code;
}

void keeper_release(executor_pool *pool)
{
    pthread_mutex_lock(&lock);
    pool->leaving = true;
    keeper_wake();
    while (!pool->left)
        pthread_cond_wait(&released, &lock);
    pthread_mutex_unlock(&lock);
}
