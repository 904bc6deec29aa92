/* Runs one attempt of a task on a pool thread, through a command, worker, plugin or HTTP call.
 * `handlers` is the daemon's, a `handler` an executor's, and a `runner` one pool thread's. */
#pragma once

#include <stdatomic.h>

#include "daemon/base/loop.h"
#include "daemon/base/memory.h"
#include "daemon/config/config.h"
#include "daemon/handlers/supervisor.h"

struct handlers;
struct handler;
struct runner;

enum verdict {
    VERDICT_SUCCEEDED,
    VERDICT_RETRY,       /* failed, and may succeed another time */
    VERDICT_FAILED,      /* failed for good */
    VERDICT_TIMED_OUT,   /* cut off at deadline_ns */
    VERDICT_STOPPED,     /* cut off by attempt_stop() */
    VERDICT_UNAVAILABLE, /* the handler could not be started, so the task never reached it */
};

enum stop_request {
    STOP_NONE,
    STOP_GENTLY, /* SIGTERM, then SIGKILL after kill_after */
    STOP_NOW,    /* SIGKILL */
};

/* Zeroed before each use. */
struct attempt {
    uint64_t task_id;
    uint32_t number; /* from 1 */
    bool durable;
    bool leased; /* its process must not outlive this host's lease */
    struct slice payload;
    _Atomic int64_t deadline_ns; /* or NEVER; the loop may read it while the attempt runs */
    /* Time spent getting the handler ready, such as starting a worker, postpones the deadline, but
     * not past this: the task's own deadline, or NEVER. With 0 it is never postponed. */
    int64_t latest_deadline_ns;

    /* Set by runner_run(). */
    enum verdict verdict;
    struct blob *output;    /* the result or the error text, for the caller to free; or NULL */
    int64_t retry_after_ns; /* the least wait that the handler asked for */
    bool lost_supervisor;   /* why a command was unavailable; the daemon is about to stop */

    /* Shared with the loop while the attempt runs. */
    _Atomic enum stop_request stop;
    _Atomic pid_t process_group; /* of the command or worker; else 0 */
    _Atomic pid_t thread;        /* the pool thread's id */
};

/* Hears, on the loop thread, that a worker or plugin has started, or why one could not in
 * runner_refresh(). News that the loop has not got to yet is replaced by the next. */
struct start_listener {
    struct loop *loop;
    void (*heard)(void *context, struct blob *error); /* borrows the error; NULL is success */
    void *context;
};

struct handler_options {
    const struct handler_config *config;
    int64_t kill_after_ns;
    uint64_t max_result;
    struct start_listener starts; /* optional, and read only by handler_new() */
};

/* Loop thread, before any pool exists. Returns NULL with the reason in `error`. */
struct handlers *handlers_new(struct supervisor *supervisor, const char *socket,
                              const char *database, struct buffer *error);
/* Call when the daemon stops on purpose, so that plugin tasks still running are not taken for the
 * cause of a crash. */
void handlers_note_clean_stop(struct handlers *handlers);
/* After every handler is freed. Takes NULL. */
void handlers_free(struct handlers *handlers);

/* Loop thread; none of these waits. The options are copied. */
struct handler *handler_new(struct handlers *handlers, const char *executor,
                            const struct handler_options *options);
/* Running attempts finish as they began. Returns whether runners need runner_refresh(). */
bool handler_update(struct handler *handler, const struct handler_options *options);
/* Has each runner replace its worker, plugin state or connection at its next refresh or task. */
void handler_restart(struct handler *handler);
/* After every runner is freed. */
void handler_free(struct handler *handler);
/* For an attempt that is running, about to run or just finished. Does not wait. */
void attempt_stop(struct handler *handler, struct attempt *attempt, enum stop_request how);

/* Pool thread. runner_new() starts nothing; runner_refresh() brings the thread's worker or plugin
 * state up to date ahead of its next task, which would otherwise do so. */
struct runner *runner_new(struct handler *handler);
void runner_refresh(struct runner *runner);
/* Returns only when the attempt's process, if it was cut off or failed, is dead. */
void runner_run(struct runner *runner, struct attempt *attempt);
void runner_free(struct runner *runner);
