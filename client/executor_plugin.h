/* A plugin is a shared object whose tasks run on the daemon's own pool threads. It defines
 * `executor_plugin`, needs no library, and is built with `cc -shared -fPIC`.
 *
 * It shares the daemon's memory and fate: a crash ends the daemon, and nothing can interrupt a
 * call. A timeout or a cancel only makes task->cancelled() return true. Several threads call run()
 * at once. Do not exit, throw through these functions, or change the process's signal handlers,
 * environment or working folder. */
#ifndef EXECUTOR_PLUGIN_H
#define EXECUTOR_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The daemon refuses a plugin that was built for a version it does not know. */
#define EXECUTOR_PLUGIN_ABI 1

enum executor_outcome {
    EXECUTOR_PLUGIN_OK = 0,    /* the output is the result */
    EXECUTOR_PLUGIN_RETRY = 1, /* the output is the error text; so is any unknown value */
    EXECUTOR_PLUGIN_FAIL = 2,  /* the same, and the task is not tried again */
};

/* One attempt. It is valid until run() returns, and its functions are for the calling thread. */
struct executor_plugin_task {
    uint64_t id;
    uint32_t attempt;    /* from 1 */
    const char *payload; /* any bytes; do not count on a NUL after them */
    size_t payload_size;

    /* Appends to the output. False once that is past max_payload, which fails the task. */
    bool (*write)(struct executor_plugin_task *task, const void *data, size_t size);
    /* Whether the attempt is out of time or has been stopped. Cheap. After true, return soon: the
     * attempt then counts as cut off, whatever run() returns. */
    bool (*cancelled)(struct executor_plugin_task *task);
    /* The milliseconds that are left, at least 1; or 0 if there is no limit. */
    int64_t (*budget_ms)(struct executor_plugin_task *task);
};

/* The strings are valid until thread_stop() returns; the struct only during thread_start(). */
struct executor_plugin_setup {
    const char *executor;   /* its name */
    const char *dir;        /* its `dir` setting */
    const char *const *env; /* NAME=value from `env_file`, then from `env`, then NULL */
    const char *socket;     /* the daemon's */
};

struct executor_plugin {
    uint32_t abi; /* EXECUTOR_PLUGIN_ABI */
    /* Optional. Runs on each pool thread before its first task, and may set *state. Returns NULL,
     * or the reason why it cannot work, which the daemon copies at once and does not free. It is
     * then called again later, and no task loses an attempt. */
    const char *(*thread_start)(const struct executor_plugin_setup *setup, void **state);
    enum executor_outcome (*run)(void *state, struct executor_plugin_task *task);
    /* Optional. Runs on the same thread when that leaves the pool or the plugin is replaced. */
    void (*thread_stop)(void *state);
};

extern __attribute__((visibility("default"))) const struct executor_plugin executor_plugin;

#ifdef __cplusplus
}
#endif

#endif
