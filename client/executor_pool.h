/* Embedded executors: a thread pool inside this process, whose settings come from executord.
 *
 *     executor_pool *pool;
 *     struct executor_pool_options options = {.type = "io"};
 *     struct executor_job job = {.run = fetch, .argument = request, .release = free};
 *     if (executor_pool_open("search-fanout", &options, &pool) ||
 *         executor_pool_submit(pool, &job, NULL))
 *         fprintf(stderr, "%s\n", executor_last_error());
 *
 * The rules of executor.h for errors and ownership hold here too.
 *
 * Threads    Any thread may use a pool or a future. While a pool is open, one background thread
 *            talks to the daemon and keeps time. The library's threads block every signal.
 * Callbacks  None runs with a lock held. Each must return normally: no throw, longjmp() or
 *            pthread_exit().
 * Forking    Pools and their tasks stay with the parent. In a child, calls on an inherited pool or
 *            unfinished future give SHUTDOWN, and closing or freeing one is harmless. The child
 *            may open pools of its own, unless a task or a callback forked it.
 */
#pragma once

#include "executor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct executor_pool executor_pool;
typedef struct executor_future executor_future;

/* Opening and closing */

/* Zero is the default of every field. */
struct executor_pool_options {
    /* The business type, for a name that the config lacks. If it is cpu, io or burst, it also
     * serves until the daemon answers. */
    const char *type;
    /* Settings to run on until the daemon accepts the pool: a built-in type, key=value words, or
     * both, as in "io max=8 timeout=2s". With these, opening never fails because of the daemon. */
    const char *fallback;
    const char *instance;    /* a label for canaries; the default is $EXECUTORD_INSTANCE */
    const char *socket_path; /* as in executor_client_options */
    int64_t join_timeout_ms; /* how long opening waits for the daemon's answer; 0 means 1 second */

    void *context;
    /* On each pool thread, before its first task and after its last. */
    void (*thread_start)(void *context);
    void (*thread_stop)(void *context);
    /* On the submitting thread, with the argument of a job that is refused (BUSY, SHUTDOWN) or is
     * about to be discarded (DISCARDED). */
    void (*rejected)(void *context, enum executor_code why, void *argument);
};

/* Opens this process's instance of the executor `name`. Without a fallback it fails with the
 * daemon's refusal (NOTFOUND, DENIED, or ERR for a hosted executor), and with NO_DAEMON, BUSY,
 * SHUTDOWN or PROTOCOL if no settings come and the type is not built in. An open pool keeps its
 * last settings when the daemon is away, and joins it again by itself. */
enum executor_code executor_pool_open(const char *name, const struct executor_pool_options *options,
                                      executor_pool **pool);

/* Both shutdowns refuse new tasks, wake blocked submitters and do not wait. Draining lets the queue
 * run. Stopping ends the queued tasks as CANCELLED and asks the running ones to stop. */
enum executor_code executor_pool_drain(executor_pool *pool);
enum executor_code executor_pool_stop(executor_pool *pool);

/* Waits until the pool is shut down, its tasks have ended and its threads have left; or TIMEOUT.
 * It does not wait for a submit that is under way. DEADLOCK in the pool's own task or callback. */
enum executor_code executor_pool_await(executor_pool *pool, int64_t timeout_ms);

/* Drains, waits and frees the pool. Only its own tasks and callbacks may still be using it, but its
 * futures stay valid. NULL is fine. In the pool's own task or callback, or on the background
 * thread, it does nothing and gives DEADLOCK. */
enum executor_code executor_pool_close(executor_pool *pool);

struct executor_pool_status {
    bool joined; /* connected to the daemon, and on its settings */
    uint32_t core, max;
    uint64_t queue;
    uint32_t threads, active;
    uint64_t queued;
};

enum executor_code executor_pool_inspect(executor_pool *pool, struct executor_pool_status *status);

/* Submitting */

/* Only `run` is required. When an accepted task ends, however it ends, `done` is called, then
 * `release`, and then its future completes: each exactly once. They run on the thread that ended
 * it, which is the background thread if it expired in the queue, so keep them brief. */
struct executor_job {
    int (*run)(void *argument); /* returns 0 for success */
    void *argument;
    /* The outcome is OK, FAILED, DISCARDED, EXPIRED or CANCELLED. */
    void (*done)(void *argument, enum executor_code outcome);
    void (*release)(void *argument);
    int32_t priority;    /* higher runs first; ignored without `order: priority` */
    int64_t deadline_ms; /* the task expires this long after the submit, waiting or running */
    size_t bytes;        /* what it counts against `queue_bytes` */
};

/* Submits a copy of the job. A full pool follows its `reject` setting, so this may wait for room,
 * run the task itself, or accept it and discard it. After a failure, such as BUSY or SHUTDOWN, the
 * argument is still the caller's, and none of the job's functions is called.
 * Free `future`, if it is asked for, with executor_future_free(). */
enum executor_code executor_pool_submit(executor_pool *pool, const struct executor_job *job,
                                        executor_future **future);

/* For event loops: gives BUSY where executor_pool_submit() would wait or run the task itself.
 * Every submit on the background thread is of this kind. */
enum executor_code executor_pool_try_submit(executor_pool *pool, const struct executor_job *job,
                                            executor_future **future);

/* Inside a task. Nothing interrupts a task, so a long one should ask now and then. */

/* Whether the task was cancelled, its pool was stopped, or its budget is spent. The task then ends
 * as CANCELLED, EXPIRED (deadline) or FAILED (`timeout`), whatever it returns. */
bool executor_should_stop(void);

/* What is left until the task's deadline or `timeout`, rounded up; or EXECUTOR_FOREVER. */
int64_t executor_budget_ms(void);

/* `return executor_fail("why")` fails the task, and gives a copy of the text to its future. */
int executor_fail(const char *message);

/* Futures */

/* Gives the task's outcome, with the reason in executor_last_error(). A timeout of 0 does not wait.
 * TIMEOUT and DEADLOCK leave the task as it is, so it may still use its argument. DEADLOCK means
 * that the caller is a thread of the task's pool, and that none could finish it meanwhile. */
enum executor_code executor_future_wait(executor_future *future, int64_t timeout_ms);

/* Makes the task end as CANCELLED: at once if it is queued, otherwise when its function returns.
 * CONFLICT if it has already ended. */
enum executor_code executor_future_cancel(executor_future *future);

typedef void executor_future_callback(void *context, enum executor_code outcome);

/* Calls `callback` once the future is complete: now if it is, otherwise on the thread that
 * completes it, in the order of these calls. Keep it brief, and wait for no task in it. */
enum executor_code executor_future_on_done(executor_future *future,
                                           executor_future_callback *callback, void *context);

/* The task and the callbacks go on. NULL is fine. */
void executor_future_free(executor_future *future);

#ifdef __cplusplus
}
#endif
