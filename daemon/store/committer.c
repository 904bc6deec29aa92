#include "daemon/store/committer.h"

#include <errno.h>
#include <stdatomic.h>

#include "common/threads.h"
#include "daemon/base/polling.h"

/* A longer one would merge the groups of clients that now take turns with the disk. */
#define LAST_CALL (100 * MICROSECOND)

struct committer {
    struct loop *loop;
    struct opened_backend backend;
    _Atomic int64_t monotonic_offset_ms;
    void (*completed)(void *context, struct batch *batch);
    void *context;
    pthread_t thread;
    struct polling polling; /* the thread's own */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wake;
    atomic_bool called;      /* there is work, or a request to stop; may be read without the lock */
    atomic_bool more_coming; /* likewise */
    bool stopping;
    struct op_list ops;
    bool save_meta;
    struct store_meta meta;
};

struct posted_batch {
    struct batch batch;
    struct loop_call call;
    struct committer *committer;
    int64_t last_call_ns; /* for latecomers */
};

static void complete(struct loop_call *call)
{
    struct posted_batch *posted = CONTAINER_OF(call, struct posted_batch, call);
    posted->committer->completed(posted->committer->context, &posted->batch);
    buffer_free(&posted->batch.changes);
    free(posted->batch.trouble);
    free(posted);
}

static void wait_until_called(struct committer *committer)
{
    polling_begin(&committer->polling, clock_now_ns());
    while (!committer->called && polling_goes_on(&committer->polling, clock_now_ns()))
        continue;
    while (!committer->called && committer->backend.functions->tidy(committer->backend.self))
        continue;

    pthread_mutex_lock(&committer->lock);
    while (!committer->called)
        pthread_cond_wait(&committer->wake, &committer->lock);
    pthread_mutex_unlock(&committer->lock);
    polling_end(&committer->polling, clock_now_ns());
}

/* For a batch under way. Whatever else was asked for is left to the next. */
static struct store_op *take_ops_and_unlock(struct committer *committer)
{
    struct store_op *ops = committer->ops.first;
    committer->ops = (struct op_list){0};
    committer->called = committer->save_meta || committer->stopping;
    pthread_mutex_unlock(&committer->lock);
    return ops;
}

static void take_latecomers(struct batch *batch, struct store_op *last)
{
    struct posted_batch *posted = CONTAINER_OF(batch, struct posted_batch, batch);
    struct committer *committer = posted->committer;
    while (committer->more_coming && !committer->called && clock_now_ns() < posted->last_call_ns)
        sched_yield();
    if (!committer->called || clock_now_ns() >= posted->last_call_ns)
        return;
    pthread_mutex_lock(&committer->lock);
    last->next = take_ops_and_unlock(committer);
}

static struct store_op *await_ops(struct batch *batch, int64_t until_ns)
{
    struct committer *committer = CONTAINER_OF(batch, struct posted_batch, batch)->committer;
    struct timespec until = clock_timespec(until_ns);
    pthread_mutex_lock(&committer->lock);
    while (!committer->called &&
           pthread_cond_clockwait(&committer->wake, &committer->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    return take_ops_and_unlock(committer);
}

static void put_back(struct batch *batch, struct op_list ops)
{
    struct committer *committer = CONTAINER_OF(batch, struct posted_batch, batch)->committer;
    pthread_mutex_lock(&committer->lock);
    op_list_join(&ops, committer->ops);
    committer->ops = ops;
    committer->called = true;
    pthread_mutex_unlock(&committer->lock);
}

/* Returns false when it is time to stop. */
static bool take_batch(struct committer *committer, struct batch *batch)
{
    wait_until_called(committer);
    pthread_mutex_lock(&committer->lock);
    *batch = (struct batch){
        .ops = committer->ops.first,
        .take_latecomers = take_latecomers,
        .await_ops = await_ops,
        .put_back = put_back,
        .save_meta = committer->save_meta,
        .meta = committer->meta,
    };
    committer->ops = (struct op_list){0};
    committer->save_meta = false;
    committer->called = false;
    bool stopping = committer->stopping;
    pthread_mutex_unlock(&committer->lock);
    batch->now_ms = clock_now_ns() / MILLISECOND + committer->monotonic_offset_ms;
    return !stopping;
}

static void *run(void *argument)
{
    struct committer *committer = argument;
    struct batch batch;
    while (take_batch(committer, &batch)) {
        struct posted_batch *posted = NEW(struct posted_batch);
        *posted =
            (struct posted_batch){batch, {.run = complete}, committer, clock_now_ns() + LAST_CALL};
        committer->backend.functions->perform(committer->backend.self, &posted->batch);
        loop_post(committer->loop, &posted->call);
        committer->backend.functions->keep_up(committer->backend.self);
    }
    return NULL;
}

int store_thread_start(pthread_t *thread, const char *name, void *(*start)(void *), void *argument)
{
    int error = thread_create(thread, start, argument);
    if (!error)
        pthread_setname_np(*thread, name);
    return error;
}

struct committer *committer_start(struct loop *loop, struct opened_backend backend,
                                  int64_t monotonic_offset_ms,
                                  void (*completed)(void *context, struct batch *batch),
                                  void *context)
{
    struct committer *committer = NEW(struct committer);
    *committer = (struct committer){
        .loop = loop,
        .backend = backend,
        .monotonic_offset_ms = monotonic_offset_ms,
        .completed = completed,
        .context = context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
    };
    int error = store_thread_start(&committer->thread, "store", run, committer);
    if (!error)
        return committer;
    free(committer);
    errno = error;
    return NULL;
}

void committer_set_clock(struct committer *committer, int64_t monotonic_offset_ms)
{
    committer->monotonic_offset_ms = monotonic_offset_ms;
}

static void call_and_unlock(struct committer *committer)
{
    committer->called = true;
    pthread_mutex_unlock(&committer->lock);
    pthread_cond_signal(&committer->wake);
}

void committer_hand_over(struct committer *committer, struct op_list ops,
                         const struct store_meta *meta)
{
    pthread_mutex_lock(&committer->lock);
    op_list_join(&committer->ops, ops);
    if (meta) {
        committer->save_meta = true;
        committer->meta = *meta;
    }
    call_and_unlock(committer);
    committer->more_coming = false;
}

void committer_hand_over_early(struct committer *committer, struct op_list ops)
{
    committer->more_coming = true;
    pthread_mutex_lock(&committer->lock);
    op_list_join(&committer->ops, ops);
    call_and_unlock(committer);
}

void committer_stop(struct committer *committer)
{
    if (!committer)
        return;
    pthread_mutex_lock(&committer->lock);
    committer->stopping = true;
    call_and_unlock(committer);
    pthread_join(committer->thread, NULL);
    free(committer);
}
