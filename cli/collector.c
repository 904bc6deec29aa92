#include "cli/collector.h"

#include <pthread.h>

#include "cli/report.h"
#include "daemon/base/memory.h"

#define WAITS_AT_ONCE 512

struct collector {
    executor_client *client;
    struct tally *tally;
    struct executor_wait_options wait;
    size_t window;
    pthread_t thread;
    struct line_task current[WAITS_AT_ONCE]; /* the thread's own */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct buffer queued; /* of struct line_task */
    size_t outstanding;
    bool complete;
};

static void unlock_and_wake(struct collector *collector)
{
    pthread_cond_broadcast(&collector->changed);
    pthread_mutex_unlock(&collector->lock);
}

static void on_result(void *context, size_t index, enum executor_code code, const char *data,
                      size_t size)
{
    struct collector *collector = context;
    tally_ended(collector->tally, collector->current[index], code, (struct slice){data, size});
    pthread_mutex_lock(&collector->lock);
    collector->outstanding--;
    unlock_and_wake(collector);
}

/* Fills `current`. Returns 0 once there will be no more. */
static size_t take_tasks(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    while (!collector->queued.size && !collector->complete)
        pthread_cond_wait(&collector->changed, &collector->lock);
    size_t size = MIN(collector->queued.size, sizeof collector->current);
    if (size) {
        memcpy(collector->current, collector->queued.data, size);
        buffer_consume(&collector->queued, size);
    }
    pthread_mutex_unlock(&collector->lock);
    return size / sizeof(struct line_task);
}

static void *collect(void *argument)
{
    struct collector *collector = argument;
    int64_t ids[WAITS_AT_ONCE];
    for (size_t count; (count = take_tasks(collector)) > 0;) {
        for (size_t i = 0; i < count; i++)
            ids[i] = collector->current[i].id;
        executor_result_batch(collector->client, ids, count, &collector->wait, on_result,
                              collector);
    }
    return NULL;
}

struct collector *collector_start(executor_client *client, struct tally *tally, int64_t timeout_ms,
                                  size_t window)
{
    struct collector *collector = NEW(struct collector);
    *collector = (struct collector){.client = client,
                                    .tally = tally,
                                    .wait.timeout_ms = timeout_ms,
                                    .window = window,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .changed = PTHREAD_COND_INITIALIZER};
    int error = pthread_create(&collector->thread, NULL, collect, collector);
    if (!error)
        return collector;
    report("cannot start a thread: %s", strerror(error));
    free(collector);
    return NULL;
}

size_t collector_wait_for_room(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    while (collector->outstanding >= collector->window)
        pthread_cond_wait(&collector->changed, &collector->lock);
    size_t room = collector->window - collector->outstanding;
    pthread_mutex_unlock(&collector->lock);
    return room;
}

void collector_add(struct collector *collector, const struct line_task *tasks, size_t count)
{
    pthread_mutex_lock(&collector->lock);
    buffer_append(&collector->queued, tasks, count * sizeof *tasks);
    if (collector->queued.failed)
        out_of_memory();
    collector->outstanding += count;
    unlock_and_wake(collector);
}

void collector_finish(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    collector->complete = true;
    unlock_and_wake(collector);
    pthread_join(collector->thread, NULL);
    buffer_free(&collector->queued);
    free(collector);
}
