/* Futures. One may outlive its pool, which it reaches only while its task is undecided. */
#include "client/embedded/internal.h"

#include <stdlib.h>
#include <utlist.h>

#include "client/deadline.h"
#include "client/error.h"
#include "pool/poller.h"

/* A wait can also turn into a deadlock later, as when max is lowered. */
#define DEADLOCK_RECHECK_NS (100 * MILLISECOND)

struct listener {
    executor_future_callback *callback;
    void *context;
    struct listener *prev, *next;
};

executor_future *future_new(executor_pool *pool, struct task *task)
{
    executor_future *future = malloc(sizeof *future);
    if (future)
        *future = (executor_future){.pool = pool,
                                    .generation = process_generation,
                                    .references = 2,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .completed = PTHREAD_COND_INITIALIZER,
                                    .task = task};
    return future;
}

void executor_future_free(executor_future *future)
{
    if (!future || --future->references > 0)
        return;
    free(future->message);
    free(future);
}

enum executor_code future_decide(executor_future *future, struct ending ending)
{
    pthread_mutex_lock(&future->lock);
    future->task = NULL;
    future->ending = future->cancelled ? ENDING_CANCELLED : ending;
    pthread_mutex_unlock(&future->lock);
    return future->ending.outcome;
}

void future_complete(executor_future *future)
{
    pthread_mutex_lock(&future->lock);
    future->complete = true;
    pthread_mutex_unlock(&future->lock);
    pthread_cond_broadcast(&future->completed);
    struct listener *listener, *following;
    DL_FOREACH_SAFE(future->listeners, listener, following) {
        listener->callback(listener->context, future->ending.outcome);
        free(listener);
    }
    executor_future_free(future);
}

static enum executor_code check(const executor_future *future)
{
    if (!future)
        return error_set(EXECUTOR_INVALID, "there is no future");
    if (future->generation != process_generation && !future->complete)
        return error_set(EXECUTOR_SHUTDOWN, "the task stayed with the parent process");
    return EXECUTOR_OK;
}

static bool completes_at_once(executor_future *future)
{
    static _Thread_local struct pool_poller poller;
    if (!pool_poller_tries(&poller))
        return false;
    bool complete = pool_poll(&future->complete, NULL);
    pool_poller_learn(&poller, complete);
    return complete;
}

static void sleep_until(executor_future *future, int64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&future->lock);
    while (!future->complete && pthread_cond_clockwait(&future->completed, &future->lock,
                                                       CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&future->lock);
    pthread_setcancelstate(cancel_state, NULL);
}

/* Returns false on a deadlock. */
static bool wait_until(executor_future *future, int64_t deadline_ns)
{
    struct worker *worker = workers_self(future->pool);
    if (!worker) {
        if (!completes_at_once(future))
            sleep_until(future, deadline_ns);
        return true;
    }
    do {
        if (!deadlock_try_wait(worker, future))
            return false;
        sleep_until(future, MIN(deadline_ns, clock_now_ns() + DEADLOCK_RECHECK_NS));
    } while (!future->complete && clock_now_ns() < deadline_ns);
    deadlock_end_wait(worker);
    return true;
}

enum executor_code executor_future_wait(executor_future *future, int64_t timeout_ms)
{
    enum executor_code code = check(future);
    if (code)
        return code;
    if (timeout_ms < 0)
        return error_set(EXECUTOR_INVALID, "the timeout is negative");
    if (!future->complete && timeout_ms > 0 && !wait_until(future, deadline_after(timeout_ms)))
        return error_set(EXECUTOR_DEADLOCK,
                         "no thread of the pool %s could finish the task while this one waits",
                         future->pool->name);
    if (!future->complete)
        return error_set(EXECUTOR_TIMEOUT, "the task has not ended");
    code = future->ending.outcome;
    if (!code)
        return EXECUTOR_OK;
    bool has_message = code == EXECUTOR_FAILED && future->message;
    return error_set(code, "%s", has_message ? future->message : future->ending.reason);
}

static enum executor_code already_ended(void)
{
    return error_set(EXECUTOR_CONFLICT, "the task has already ended");
}

enum executor_code executor_future_cancel(executor_future *future)
{
    enum executor_code code = check(future);
    if (code || future->complete)
        return code ?: already_ended();
    pthread_mutex_lock(&future->lock);
    struct task *task = future->task;
    if (!task) {
        pthread_mutex_unlock(&future->lock);
        return already_ended();
    }
    struct frame visit;
    visit_begin(future->pool, &visit);
    future->cancelled = true;
    bool removed = pool_remove(visit.pool->inner, &task->queued);
    pthread_mutex_unlock(&future->lock);
    if (removed)
        task_abandon(visit.pool, task, ENDING_CANCELLED);
    visit_end(&visit);
    return EXECUTOR_OK;
}

/* Returns false if the future is complete. */
static bool add_listener(executor_future *future, struct listener *listener)
{
    if (future->complete) /* after a fork its lock may be held for good */
        return false;
    pthread_mutex_lock(&future->lock);
    bool added = !future->complete;
    if (added)
        DL_APPEND(future->listeners, listener);
    pthread_mutex_unlock(&future->lock);
    return added;
}

enum executor_code executor_future_on_done(executor_future *future,
                                           executor_future_callback *callback, void *context)
{
    enum executor_code code = check(future);
    if (code || !callback)
        return code ?: error_set(EXECUTOR_INVALID, "there is no callback");
    struct listener *listener = malloc(sizeof *listener);
    if (!listener)
        return error_no_memory();
    *listener = (struct listener){.callback = callback, .context = context};
    if (!add_listener(future, listener)) {
        free(listener);
        callback(context, future->ending.outcome);
    }
    return EXECUTOR_OK;
}
