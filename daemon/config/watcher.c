/* Events only prompt a look at the file; its content decides whether it is loaded. So a missed
 * event delays a change until the next regular look, and a needless one costs a stat(). */
#include "daemon/config/watcher.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/threads.h"
#include "daemon/base/log.h"
#include "daemon/config/file.h"
#include "daemon/config/path_watch.h"
#include "daemon/config/source.h"
#include "daemon/config/stillness.h"

#define LOOK_INTERVAL (2 * SECOND)
#define LOOK_INTERVAL_WITHOUT_EVENTS (200 * MILLISECOND)
#define PAUSE_AFTER_EVENTS (40 * MILLISECOND) /* bounds the cost of a folder full of activity */

struct outcome {
    bool present;
    struct config *config;
    struct buffer errors;
    uint64_t request;
};

struct config_watcher {
    struct loop *loop;
    config_loaded_fn *loaded;
    void *context;
    char *path, *absolute_path;
    int wake;
    pthread_t thread;
    bool started;
    atomic_bool stopping;
    _Atomic uint64_t requested;

    /* A newer outcome replaces one that the loop has not fetched yet. */
    pthread_mutex_t lock;
    struct outcome outcome;
    struct loop_call delivery;

    /* The thread's own. */
    struct path_watch watch;
    struct stillness still;
    struct stat status;
    struct config_source source; /* as last loaded */
    bool refused;
    uint64_t served;
};

static struct outcome swap_outcome(struct config_watcher *watcher, struct outcome outcome)
{
    pthread_mutex_lock(&watcher->lock);
    struct outcome before = watcher->outcome;
    watcher->outcome = outcome;
    pthread_mutex_unlock(&watcher->lock);
    return before;
}

static void discard_outcome(struct outcome *outcome)
{
    config_free(outcome->config);
    buffer_free(&outcome->errors);
}

static void deliver(struct loop_call *call)
{
    struct config_watcher *watcher = CONTAINER_OF(call, struct config_watcher, delivery);
    struct outcome outcome = swap_outcome(watcher, (struct outcome){0});
    watcher->loaded(watcher->context, outcome.config,
                    outcome.config ? NULL : buffer_string(&outcome.errors), outcome.request);
    buffer_free(&outcome.errors);
}

static void load(struct config_watcher *watcher)
{
    struct outcome outcome = {.present = true, .request = watcher->served};
    outcome.config = config_parse(watcher->path, &watcher->source, &outcome.errors);
    watcher->refused = !outcome.config;
    struct outcome before = swap_outcome(watcher, outcome);
    if (!before.present)
        loop_post(watcher->loop, &watcher->delivery);
    discard_outcome(&before);
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* Returns whether the file has changed since the last call. */
static bool notice_change(struct config_watcher *watcher)
{
    bool written = path_watch_update(&watcher->watch, watcher->absolute_path);
    struct stat before = watcher->status, *now = &watcher->status;
    if (stat(watcher->absolute_path, now) < 0)
        *now = (struct stat){0};
    bool changed = written || now->st_dev != before.st_dev || now->st_ino != before.st_ino ||
                   now->st_size != before.st_size || !same_time(now->st_ctim, before.st_ctim);
    if (changed)
        watcher->still.changed_ns = clock_now_ns();
    return changed;
}

static bool same_source(const struct config_source *a, const struct config_source *b)
{
    if (a->error || b->error)
        return a->error == b->error;
    return a->content.size == b->content.size &&
           memcmp(a->content.data, b->content.data, a->content.size) == 0;
}

static void read_file(struct config_watcher *watcher, uint64_t request)
{
    struct stillness *still = &watcher->still;
    struct config_source source = {0};
    source.error = file_read(watcher->absolute_path, &source.content);
    bool saved = still->changed_ns != NEVER, asked = request != watcher->served;
    bool differs = !same_source(&source, &watcher->source);
    still->read_ns = clock_now_ns();
    bool overdue = clock_add(still->requested_ns, OPEN_WRITER_TIME) <= still->read_ns;
    if ((notice_change(watcher) && !overdue) || (differs && !saved && !asked)) {
        still->changed_ns = still->read_ns;
        buffer_free(&source.content);
        return;
    }
    still->changed_ns = still->requested_ns = NEVER;
    buffer_free(&watcher->source.content);
    watcher->source = source;
    watcher->served = request;
    /* What was wrong may lie in another file, so saving a refused config tries it again. */
    if (asked || differs || (saved && watcher->refused))
        load(watcher);
}

static void wait_until(struct config_watcher *watcher, int64_t due_ns)
{
    struct pollfd fds[] = {{.fd = watcher->wake, .events = POLLIN},
                           {.fd = watcher->watch.fd, .events = POLLIN}};
    poll(fds, COUNT_OF(fds), clock_poll_timeout(due_ns, clock_now_ns()));
    if (fds[1].revents)
        poll(fds, 1, PAUSE_AFTER_EVENTS / MILLISECOND);
    eventfd_t ignored;
    eventfd_read(watcher->wake, &ignored);
}

static void *watch_file(void *argument)
{
    struct config_watcher *watcher = argument;
    struct stillness *still = &watcher->still;
    pthread_setname_np(pthread_self(), "config");
    while (!atomic_load(&watcher->stopping)) {
        uint64_t request = atomic_load(&watcher->requested);
        notice_change(watcher);
        int64_t now_ns = clock_now_ns();
        if (request != watcher->served)
            still->requested_ns = MIN(still->requested_ns, now_ns);
        int64_t due_ns = stillness_due(still, watcher->watch.being_written);
        if (due_ns <= now_ns)
            read_file(watcher, request);
        else
            wait_until(watcher, due_ns);
    }
    return NULL;
}

/* Returns 0 or an errno. */
static int start_thread(struct config_watcher *watcher)
{
    watcher->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (watcher->wake < 0)
        return errno;
    int error = thread_create(&watcher->thread, watch_file, watcher);
    watcher->started = !error;
    return error;
}

static struct config *load_first(struct config_watcher *watcher, struct buffer *errors)
{
    watcher->absolute_path = path_absolute(watcher->path) ?: must(strdup("/"));
    path_watch_open(&watcher->watch);
    bool has_events = watcher->watch.fd >= 0;
    if (!has_events)
        log_warning("no inotify (%m): the config file is polled instead");
    notice_change(watcher);
    watcher->still = (struct stillness){
        .look_interval_ns = has_events ? LOOK_INTERVAL : LOOK_INTERVAL_WITHOUT_EVENTS,
        .read_ns = clock_now_ns(),
        .changed_ns = NEVER,
        .requested_ns = NEVER,
    };
    watcher->source.error = file_read(watcher->path, &watcher->source.content);
    return config_parse(watcher->path, &watcher->source, errors);
}

struct config_watcher *config_watcher_start(struct loop *loop, const char *path,
                                            config_loaded_fn *loaded, void *context,
                                            struct config **config, struct buffer *errors)
{
    struct config_watcher *watcher = NEW(struct config_watcher);
    *watcher = (struct config_watcher){
        .loop = loop,
        .loaded = loaded,
        .context = context,
        .path = must(strdup(path)),
        .wake = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .delivery.run = deliver,
    };
    struct config *first = load_first(watcher, errors);
    int error = first ? start_thread(watcher) : 0;
    if (first && !error) {
        *config = first;
        return watcher;
    }
    if (error)
        buffer_printf(errors, "cannot watch the config file: %s\n", strerror(error));
    config_free(first);
    config_watcher_free(watcher);
    return NULL;
}

uint64_t config_watcher_request(struct config_watcher *watcher)
{
    uint64_t request = atomic_fetch_add(&watcher->requested, 1) + 1;
    eventfd_write(watcher->wake, 1);
    return request;
}

void config_watcher_free(struct config_watcher *watcher)
{
    if (!watcher)
        return;
    if (watcher->started) {
        atomic_store(&watcher->stopping, true);
        eventfd_write(watcher->wake, 1);
        pthread_join(watcher->thread, NULL);
    }
    if (watcher->wake >= 0)
        close(watcher->wake);
    path_watch_close(&watcher->watch);
    discard_outcome(&watcher->outcome);
    buffer_free(&watcher->source.content);
    pthread_mutex_destroy(&watcher->lock);
    free(watcher->absolute_path);
    free(watcher->path);
    free(watcher);
}
