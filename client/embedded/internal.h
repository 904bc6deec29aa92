/* What the files of embedded pools share.
 *
 * A task has one owner at a time: its submitter, the queue, or whoever took it out. The owner ends
 * it, which is why that happens once. Locks are taken in this order: an executor_pool's, a future's
 * or a tally's, the inner pool's. A task with no future or deadline usually needs only the last. */
#pragma once

#include "client/embedded/link.h"
#include "client/embedded/sampler.h"
#include "client/embedded/tally.h"
#include "common/clock.h"
#include "pool/pool.h"
#include "pool/prefetch.h"

#include <assert.h>

/* A job with no future and no deadline needs no more than this, which fits in a note. */
struct __attribute__((may_alias)) work {
    int (*run)(void *argument);
    void *argument;
    void (*done)(void *argument, enum executor_code outcome);
    void (*release)(void *argument);
    uintptr_t wait_weight; /* 0 unless its wait is timed */
};

static_assert(sizeof(struct work) == sizeof((union pool_note){0}.owner), "a note holds the work");

/* What every task uses comes first, so that it touches few cache lines. */
struct task {
    struct work work;
    executor_future *future; /* or NULL */
    int64_t deadline_ns;
    struct pool_task queued;
    struct pool_node by_deadline; /* in `deadlines` until it starts or ends, if it has one */
};

/* Leaves the rest of `queued` as it is. */
static inline void task_from_note(struct task *task, const union pool_note *note)
{
    task->work = *(const struct work *)note->owner;
    task->future = NULL;
    task->deadline_ns = NEVER;
    task->queued.bytes = note->bytes;
    task->queued.ready_ns = note->ready_ns;
}

static inline void task_prefetch(const struct task *task)
{
    prefetch_span(task, offsetof(struct task, queued) + POOL_TASK_IN_LINE_BYTES);
}

struct ending {
    enum executor_code outcome;
    const char *reason; /* static */
};

struct executor_future {
    executor_pool *pool; /* may be gone once `task` is NULL */
    unsigned generation;
    atomic_uint references; /* the caller's and the task's */
    atomic_bool cancelled;
    _Atomic(struct worker *) runner; /* while a pool thread runs the task or its callbacks */

    pthread_mutex_t lock;
    struct task *task; /* NULL once the ending is decided */
    struct listener *listeners;
    struct ending ending;
    char *message; /* from executor_fail() */
    pthread_cond_t completed;
    atomic_bool complete; /* last, so that watching it does not slow the writes above */
};

/* A stretch of a thread's time inside a pool: a pool thread's life, or a visit. */
struct frame {
    executor_pool *pool;
    struct frame *outer;
    bool running; /* a task's function, which the rest is about */
    bool saw_stop;
    executor_future *future;
    int64_t budget_end_ns;
};

struct worker {
    struct frame frame;
    int32_t id;
    _Atomic int64_t busy_since_ns; /* 0 between tasks */
    struct tally tally;
    struct sampler sampler;
    /* Under the pool's lock. */
    executor_future *awaited;
    struct worker *prev, *next;
};

struct spares {
    pthread_mutex_t lock; /* no other is taken while it is held */
    struct batch *shelf;  /* full batches, the latest first */
    size_t count;
    size_t reserved; /* how many of them are set aside for notes */
    size_t unused;   /* the least that the rest has been since the last trim */
    int64_t next_trim_ns;
    struct batch *drawn; /* from the reserve; under the inner pool's lock */
};

struct executor_pool {
    struct pool *inner;
    char *name;
    struct executor_pool_options options; /* without its strings */
    unsigned generation;

    /* What tasks read without a lock. */
    atomic_bool by_priority;
    atomic_bool stopped;
    atomic_bool limited; /* by either of the next two */
    _Atomic int64_t timeout_ns;
    _Atomic int64_t queue_timeout_ns;
    _Atomic int64_t patience_ns; /* how long after queueing a task the timers must run */
    _Atomic int64_t timers_due_ns;

    struct link link; /* the keeper's, once the pool is open */
    executor_pool *prev, *next;
    atomic_bool joined;
    atomic_bool leaving;
    bool left; /* under the keeper's lock */

    pthread_mutex_t lock;
    struct pool_settings settings;
    struct worker *workers;
    uint32_t waiting_workers;
    struct pool_sorted deadlines;
    atomic_uint visitors; /* lowered only under the lock */
    pthread_cond_t no_visitors;
    struct tally tally; /* of threads that have left, and of those that are not the pool's */

    struct spares spares;
};

/* Goes up in a forked child. */
extern unsigned process_generation;

/* instance.c */

void instance_configure(executor_pool *pool, const struct settings *settings);
enum executor_code instance_refuse(const executor_pool *pool);

/* Whether a call may use the pool in this process. Sets the last error if not. */
static inline enum executor_code instance_check(const executor_pool *pool)
{
    return pool && pool->generation == process_generation ? EXECUTOR_OK : instance_refuse(pool);
}

/* frames.c */

extern _Thread_local struct frame *current_frame;
bool frames_include(const executor_pool *pool);
/* A visit brackets the ending of tasks by a thread that is not the pool's. Closing waits for it. */
void visit_begin(executor_pool *pool, struct frame *frame);
void visit_end(struct frame *frame);

/* spares.c */

/* A task that is in no queue, with stale fields; or NULL. */
struct task *task_allocate(executor_pool *pool);
void task_free(executor_pool *pool, struct task *task);
/* For the inner pool's note hooks. What is drawn must have been reserved. */
uint64_t spares_reserve(struct spares *spares, uint64_t records);
struct task *spares_draw(struct spares *spares);
/* Frees the records that were not needed for a second or more. On the keeper. */
void spares_trim(executor_pool *pool, int64_t now_ns);
void spares_free(struct spares *spares);

/* task.c */

/* Each runs the function, unless it is too late, and the job's callbacks. */
void task_run_on_worker(void *context, void *thread, struct pool_task *queued);
void task_run_note(void *context, void *thread, const union pool_note *note);
void task_run_in_caller(struct frame *visit, struct task *task);
/* After a record has run: completes its future and frees it. */
void task_complete(executor_pool *pool, struct task *task);
/* Ends a task that has not started, during a visit. */
void task_abandon(executor_pool *pool, struct task *task, struct ending ending);
void task_abandon_all(executor_pool *pool, struct pool_task *list, struct ending ending);

#define ENDING_CANCELLED ((struct ending){EXECUTOR_CANCELLED, "the task was cancelled"})
#define ENDING_STOPPED ((struct ending){EXECUTOR_CANCELLED, "the pool was stopped"})
#define ENDING_DEADLINE ((struct ending){EXECUTOR_EXPIRED, "the task passed its deadline"})
#define ENDING_QUEUE_TIMEOUT                                                                       \
    ((struct ending){EXECUTOR_EXPIRED, "the task waited longer than queue_timeout"})

/* workers.c */

struct pool_hooks workers_hooks(executor_pool *pool);
/* The calling thread, if it is one of this pool's. The pool may be gone. */
struct worker *workers_self(const executor_pool *pool);
void workers_gather(executor_pool *pool, struct figures *figures);

/* future.c */

/* With both references; or NULL. */
executor_future *future_new(executor_pool *pool, struct task *task);
/* Returns the outcome, which is CANCELLED if a cancel came first. */
enum executor_code future_decide(executor_future *future, struct ending ending);
/* Wakes the waiters, calls the listeners and drops the task's reference. */
void future_complete(executor_future *future);

/* deadlock.c */

/* Notes that the worker waits for a future of its own pool, and starts a thread if only that lets
 * it end. Returns false if nothing does. May be repeated. */
bool deadlock_try_wait(struct worker *worker, executor_future *future);
void deadlock_end_wait(struct worker *worker);

/* timers.c */

void timers_watch(executor_pool *pool, struct task *task);
void timers_unwatch(executor_pool *pool, struct task *task);

static inline void timers_add_deadline(executor_pool *pool, struct task *task)
{
    if (task->deadline_ns != NEVER)
        timers_watch(pool, task);
}

static inline void timers_remove_deadline(executor_pool *pool, struct task *task)
{
    if (task->deadline_ns != NEVER)
        timers_unwatch(pool, task);
}

void timers_advance(executor_pool *pool, int64_t due_ns);

/* Has the keeper call timers_run() by this time. */
static inline void timers_arm(executor_pool *pool, int64_t due_ns)
{
    if (due_ns < pool->timers_due_ns)
        timers_advance(pool, due_ns);
}

void timers_run(executor_pool *pool);

/* keeper.c */

enum executor_code keeper_adopt(executor_pool *pool);
/* Returns once the last report is sent and the keeper is done with the pool. */
void keeper_release(executor_pool *pool);
/* Only while a pool is adopted. */
void keeper_wake(void);
extern _Thread_local bool on_keeper;
