/* What the kinds of handler share. Private to this folder. */
#pragma once

#include <poll.h>
#include <pthread.h>

#include "daemon/handlers/handler.h"

#define LONGEST_ERROR_TEXT (2 * KIB)
#define MOST_POLLED_FDS 3

struct handlers {
    struct supervisor *supervisor;
    char *socket;
    struct relay *relay;
    struct plugin_loader *plugins;
    struct crash_marks *marks;
    struct solo_gate *gate;
};

/* A handler's config from one change or restart to the next. */
struct revision {
    atomic_uint references;
    struct handler_config config;
    const struct executor_plugin *_Atomic plugin; /* once loaded */
};

struct handler {
    struct handlers *handlers;
    char *executor;
    _Atomic int64_t kill_after_ns;
    _Atomic uint64_t max_result;

    struct start_listener starts;

    pthread_mutex_t lock; /* for the rest; `revision` may be compared without it */
    struct revision *_Atomic revision;
    struct runner *runners;
    struct loop_call news;
    bool news_posted;
    struct blob *start_error;
};

struct runner {
    struct handler *handler;
    struct revision *revision; /* or NULL */
    void *state;               /* the kind's, for this revision; or NULL */
    pid_t thread;

    struct attempt *_Atomic attempt; /* NULL between attempts */
    _Atomic int wake;                /* an eventfd that attempt_stop() writes to; or -1 */
    int64_t deadline_ns;             /* the one in force now */
    int64_t began_ns;                /* of the attempt, if it has a deadline */
    struct runner *prev, *next;
};

/* All on the runner's thread. Only `run` is required, and it ends with a verdict. */
struct runner_kind {
    bool (*warm_up)(struct runner *runner, struct buffer *error);
    void (*run)(struct runner *runner, struct attempt *attempt);
    void (*free_state)(struct runner *runner);
    bool needs_no_wake; /* it never sleeps for long, so its threads hold no descriptor */
};

extern const struct runner_kind command_kind, worker_kind, plugin_kind, http_kind;

struct revision *handler_take_revision(struct handler *handler);
/* Tells the start_listener. `error` is NULL after a success. */
void handler_report_start(struct handler *handler, const char *error);
/* Takes NULL. */
void revision_unref(struct revision *revision);

/* Call when the handler is ready and about to get the task. False if it is too late for that. */
bool runner_start_clock(struct runner *runner);
/* What is left until the deadline, at least 1; or 0 if there is none. */
int64_t runner_budget_ms(const struct runner *runner);
enum stop_request runner_stop_request(const struct runner *runner);
/* Whether the attempt has been stopped or is past its deadline. */
bool runner_is_cut_off(const struct runner *runner);

/* Like poll(), but may return early, and does when attempt_stop() is called. */
void runner_poll(struct runner *runner, struct pollfd *fds, size_t count, int64_t until_ns);
/* For those who poll `wake` themselves. */
void runner_clear_wake(struct runner *runner);

/* Each of these gives the attempt its verdict. */
void attempt_end(struct attempt *attempt, enum verdict verdict, struct blob *output);
/* The text is `reason`, `detail` or both, whichever are not empty. */
void attempt_fail(struct attempt *attempt, enum verdict verdict, const char *reason,
                  struct slice detail);
void attempt_end_cut_off(struct attempt *attempt, struct slice detail);
/* Through no fault of the task's: STOPPED if a stop was asked for, and otherwise UNAVAILABLE. */
void attempt_end_unavailable(struct attempt *attempt, const char *reason);
void attempt_end_too_large(struct attempt *attempt, uint64_t max_result);
