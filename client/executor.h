/* libexecutor: submit tasks to executord and wait for their results. For thread pools inside
 * this process, see executor_pool.h, which this header includes.
 *
 *     executor_client *client;
 *     int64_t id;
 *     if (executor_client_new(NULL, &client) ||
 *         executor_submit(client, "charges", "order 17", 8, NULL, &id))
 *         fprintf(stderr, "%s\n", executor_last_error());
 *
 * These rules hold for every call unless it says otherwise.
 *
 * Errors     A call returns EXECUTOR_OK, which is 0, or the reason it failed; then its outputs are
 *            untouched and executor_last_error() has the details. The library never exits, prints
 *            or raises SIGPIPE, and a signal does not cut a call short.
 * Ownership  Arguments are borrowed until the call returns. A pointer to options may be NULL for
 *            the defaults, and a pointer to an output may be NULL if it is not wanted.
 * Threads    Any number of threads may share a client: each call borrows a connection, and opens
 *            one if none is idle. A client starts no thread. Calls are not async-signal-safe
 *            and are not cancellation points.
 * Forking    A child may go on using its parent's clients. It opens connections of its own.
 * Restarts   A client reconnects by itself, but never sends a request twice if the daemon may
 *            have acted on it: that call fails with EXECUTOR_OUTCOME_UNKNOWN.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Errors */

enum executor_code {
    EXECUTOR_OK = 0,

    /* The daemon's answers. */
    EXECUTOR_BUSY = 1,     /* no room, or too many connections; nothing was accepted */
    EXECUTOR_SHUTDOWN = 2, /* stopping: a submit was refused, or a wait cut short */
    EXECUTOR_NOTFOUND = 3, /* no such executor or task, or the task is no longer kept */
    EXECUTOR_DENIED = 4,   /* not allowed for this user */
    EXECUTOR_TOOBIG = 5,   /* past one of the daemon's limits */
    EXECUTOR_DEADLOCK = 6, /* no thread could run the task while its parent waits for it */
    EXECUTOR_CONFLICT = 7, /* the unique key has another payload, or the task's state forbids it */
    EXECUTOR_STORE = 8,    /* the disk failed and the outcome is unknown */
    EXECUTOR_TIMEOUT = 9,  /* the wait ended first; the task is left as it is */
    EXECUTOR_ERR = 10,     /* any other refusal */

    /* How a task that was waited for ended, if it did not succeed. */
    EXECUTOR_FAILED = 11,
    EXECUTOR_DISCARDED = 12,
    EXECUTOR_EXPIRED = 13,
    EXECUTOR_CANCELLED = 14,

    /* The request was sent and no answer could be read, so the daemon may have acted on it. A
     * submit is safe to repeat if it has a unique key. */
    EXECUTOR_OUTCOME_UNKNOWN = 15,

    /* Failures on this side of the socket. The request changed nothing. */
    EXECUTOR_NO_DAEMON = 16, /* cannot connect, or the connection was lost */
    EXECUTOR_NO_MEMORY = 17,
    EXECUTOR_INVALID = 18,  /* a bad argument */
    EXECUTOR_PROTOCOL = 19, /* what answers on the socket is not executord */
};

/* The constant's name without its prefix, such as "BUSY". The string is static. */
const char *executor_code_name(enum executor_code code);

/* Why the calling thread's latest failed call failed: one line, never NULL, valid until that
 * thread's next call. It may quote a handler's output, so escape it for a terminal. */
const char *executor_last_error(void);

/* Bytes that the caller owns. A NUL follows them, so text can be used as a string. */
struct executor_bytes {
    char *data;
    size_t size;
};

/* Frees the bytes and zeroes the struct. A zeroed one is fine. */
void executor_bytes_free(struct executor_bytes *bytes);

/* Clients */

typedef struct executor_client executor_client;

/* A timeout that never ends. */
#define EXECUTOR_FOREVER INT64_MAX

struct executor_client_options {
    /* At most 107 bytes. NULL means $EXECUTORD_SOCKET or, if that is not set, whichever of the
     * user's default and the system's answers first; the client then stays with that one. */
    const char *socket_path;
    /* The longest wait for a connection, and for a request that does not wait for a task.
     * 0 means 30 seconds. */
    int64_t timeout_ms;
};

/* Makes a client, and reads the environment for it. It connects at its first request, so the
 * daemon need not be running yet. Fails with INVALID or NO_MEMORY. */
enum executor_code executor_client_new(const struct executor_client_options *options,
                                       executor_client **client);

/* Closes the connections. No other thread may be using the client. NULL is fine. */
void executor_client_free(executor_client *client);

/* Submitting */

/* Zero is the default of every field. */
struct executor_submit_options {
    bool durable;        /* store the task although its executor is not durable */
    bool awaited;        /* the parent will wait for it: inherit its budget, check for deadlock */
    int32_t priority;    /* higher runs first; needs `order: priority` */
    int64_t delay_ms;    /* start no sooner than this */
    int64_t deadline_ms; /* the task expires this long after the submit, waiting or running */
    const char *unique;  /* while a task with this key is unfinished or kept, return that one */
    const char *key;     /* tasks that share it run one at a time, in the order accepted */
    /* The running task on whose behalf this is done. The default is $EXECUTOR_TASK_ID if the
     * client talks to the daemon at $EXECUTORD_SOCKET. A plugin passes its task's id. */
    int64_t parent;
    /* The longest wait for the answer, which `reject: block` and `caller_runs` hold back. The
     * default is the client's timeout, and for executor_call() EXECUTOR_FOREVER. */
    int64_t timeout_ms;
};

/* Submits a task to the executor `name`. A durable task is on disk when this succeeds. A task that
 * a full executor discards also gets an id, whose result is DISCARDED.
 * After OUTCOME_UNKNOWN, which includes running out of time, or STORE, the task may exist. After
 * any other failure it does not. */
enum executor_code executor_submit(executor_client *client, const char *name, const void *payload,
                                   size_t size, const struct executor_submit_options *options,
                                   int64_t *id);

struct executor_submission {
    const char *name;
    const void *payload;
    size_t size;
    const struct executor_submit_options *options;

    /* Always set by executor_submit_batch(). */
    enum executor_code code;
    int64_t id; /* or 0 */
};

/* Submits any number of tasks in order, without waiting for each answer, so that durable ones
 * share their syncs. Each succeeds or fails by itself, as in executor_submit(); the call returns
 * the first failure. One invalid task makes them all INVALID. The longest of their timeouts
 * bounds the wait for each answer. */
enum executor_code executor_submit_batch(executor_client *client, struct executor_submission *tasks,
                                         size_t count);

/* Submits a task and waits for its result, in one round trip. Fails as executor_submit() and
 * executor_result() do. After TIMEOUT the daemon cancels the task if it is not durable and has
 * not started; otherwise it goes on. Free `result` with executor_bytes_free(). */
enum executor_code executor_call(executor_client *client, const char *name, const void *payload,
                                 size_t size, const struct executor_submit_options *options,
                                 struct executor_bytes *result);

/* Waiting. These calls change nothing, so they are safe to repeat after any failure. */

/* Without options, a wait has no time limit. */
struct executor_wait_options {
    int64_t timeout_ms; /* 0 does not wait; or EXECUTOR_FOREVER */
    int64_t parent;     /* as in executor_submit_options */
};

/* Waits for the task's end. Gives its result, or FAILED, DISCARDED, EXPIRED or CANCELLED with the
 * task's error in executor_last_error(). Free `result` with executor_bytes_free(). */
enum executor_code executor_result(executor_client *client, int64_t id,
                                   const struct executor_wait_options *options,
                                   struct executor_bytes *result);

/* `data` is the result, or the error's text, and is valid until the function returns. It runs on
 * the calling thread and may use the client, but must return normally and in the same process. */
typedef void executor_result_callback(void *context, size_t index, enum executor_code code,
                                      const char *data, size_t size);

/* executor_result() for many tasks at once. Calls `callback` exactly once for each id, in order,
 * as the answers arrive, and returns the first failure. The timeout applies to each wait. With a
 * NULL callback it does nothing and fails with INVALID. */
enum executor_code executor_result_batch(executor_client *client, const int64_t *ids, size_t count,
                                         const struct executor_wait_options *options,
                                         executor_result_callback *callback, void *context);

/* Like executor_task(), but first waits until the task has ended or more than `failed_attempts`
 * of its attempts have failed. */
enum executor_code executor_await(executor_client *client, int64_t id, uint32_t failed_attempts,
                                  const struct executor_wait_options *options,
                                  struct executor_bytes *json);

/* Looking and operating. docs/protocol.md lists the JSON's fields. Free each `json` and `reply`
 * with executor_bytes_free(). */

/* The task as it is now. */
enum executor_code executor_task(executor_client *client, int64_t id, struct executor_bytes *json);

/* One executor, or the whole daemon if `name` is NULL. */
enum executor_code executor_status(executor_client *client, const char *name,
                                   struct executor_bytes *json);

/* Ends the task as cancelled, and stops its running attempt. CONFLICT if it has already ended. */
enum executor_code executor_cancel(executor_client *client, int64_t id);

/* Makes the daemon read its config again. ERR, with the mistakes separated by " | " in
 * executor_last_error(), if the file is refused. */
enum executor_code executor_reload(executor_client *client);

/* Sends any request whose reply is a string or an integer; an integer arrives as decimal text.
 * `sizes` may be NULL if all `count` words are strings. A `timeout_ms` of 0 means the client's.
 * The library cannot tell what the request does, so a lost answer is always OUTCOME_UNKNOWN.
 * Not for requests that change the connection, such as MULTI and HELLO. */
enum executor_code executor_request(executor_client *client, const char *const *words,
                                    const size_t *sizes, size_t count, int64_t timeout_ms,
                                    struct executor_bytes *reply);

/* executor_request() for a request of strings that changes nothing, such as PING, TASKS or DRAIN.
 * It may be sent again on a new connection, and a lost answer is NO_DAEMON or TIMEOUT. */
enum executor_code executor_query(executor_client *client, const char *const *words, size_t count,
                                  int64_t timeout_ms, struct executor_bytes *reply);

#ifdef __cplusplus
}
#endif

#include "executor_pool.h"
