#include "daemon/handlers/worker_process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/text.h"
#include "common/units.h"
#include "daemon/handlers/descriptors.h"
#include "daemon/handlers/relay.h"

#define GREETING "READY\n"
#define TASKS_FD 3
#define REPLIES_FD 4
/* From closing its pipes to the news of its exit, on a busy host. */
#define LONGEST_DEATH (5 * SECOND)
/* However little of its task's timeout is left. */
#define SHORTEST_WAIT_FOR_DEATH SECOND
/* However short kill_after is, a worker gets this long to act on end of file. */
#define SHORTEST_RETIREMENT SECOND

/* Up to a tenth less, so that workers that started together are not replaced together. */
static uint64_t with_jitter(uint64_t limit)
{
    uint64_t random;
    if (!limit || getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        return limit;
    return limit - random % (limit / 10 + 1);
}

static void release(struct worker *worker)
{
    fd_close(&worker->tasks);
    fd_close(&worker->replies);
    fd_close(&worker->memory_file);
    relay_stream_release(worker->log);
    worker->log = NULL;
    worker->phase = WORKER_ABSENT;
}

/* Returns the pipe that has its stdout and stderr, or -1. */
static int spawn(struct worker *worker, struct runner *runner, struct buffer *error)
{
    int fds[] = {open("/dev/null", O_RDONLY | O_CLOEXEC), -1, -1, -1, -1}, printed = -1;
    bool started = fds[STDIN_FILENO] >= 0 && pipe_from_child(&printed, &fds[STDOUT_FILENO]) &&
                   (fds[STDERR_FILENO] = fcntl(fds[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0)) >= 0 &&
                   pipe_to_child(&worker->tasks, &fds[TASKS_FD]) &&
                   pipe_from_child(&worker->replies, &fds[REPLIES_FD]);
    if (started)
        started = process_start(&worker->process, runner, NULL, fds, COUNT_OF(fds), error);
    else
        buffer_printf(error, "cannot make pipes for the worker: %m");
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fd_close(&fds[i]);
    if (!started)
        fd_close(&printed);
    return printed;
}

static bool start(struct worker *worker, struct runner *runner, struct buffer *error)
{
    const struct handler_config *config = &runner->revision->config;
    *worker = (struct worker){.tasks = -1, .replies = -1, .memory_file = -1};
    int printed = spawn(worker, runner, error);
    if (printed < 0) {
        release(worker);
        return false;
    }
    worker->phase = WORKER_STARTING;
    worker->phase_ends_ns = clock_add(clock_now_ns(), config->start_timeout_ns);
    worker->task_limit = with_jitter(config->max_tasks);
    worker->memory_limit = with_jitter(config->max_memory);
    const struct handler *handler = runner->handler;
    pid_t pid = worker->process.pid;
    worker->log = relay_add(handler->handlers->relay, printed, handler->executor, pid);
    if (worker->log)
        return true;
    buffer_printf(error, "cannot log the worker's output: %m");
    worker_end(worker, runner);
    return false;
}

/* Ends a worker that failed to start, and adds its last words to the reason. */
static void give_up(struct worker *worker, struct runner *runner, struct buffer *error)
{
    struct buffer tail = {0};
    relay_stream_tail(worker->log, &tail);
    while (tail.size && tail.data[tail.size - 1] == '\n')
        tail.size--;
    if (tail.size)
        buffer_append_string(error, "; it printed: ");
    text_append_printable(error, (struct slice){tail.data, tail.size});
    buffer_free(&tail);
    worker_end(worker, runner);
}

static void explain_early_end(struct worker *worker, struct runner *runner, struct buffer *error)
{
    worker_await_death(worker, runner);
    buffer_append_string(error, "the worker ");
    if (worker->process.exited)
        process_describe_exit(&worker->process, error);
    else
        buffer_append_string(error, "closed descriptor 4");
    buffer_append_string(error, " before it wrote READY");
}

/* Returns false, with the reason in `error`, if the greeting is never going to come. */
static bool read_greeting(struct worker *worker, struct runner *runner, struct buffer *error)
{
    char bytes[64];
    const char *expected = &GREETING[worker->greeting_read];
    ssize_t size = read(worker->replies, bytes, sizeof bytes);
    if (size > 0 && ((size_t)size > strlen(expected) || memcmp(bytes, expected, size) != 0)) {
        buffer_printf(error, "the worker must first write READY and a newline to descriptor 4, ");
        buffer_printf(error, "but wrote \"%.*s", (int)worker->greeting_read, GREETING);
        text_append_printable(error, (struct slice){bytes, size});
        buffer_append_string(error, "\"");
    } else if (size > 0) {
        worker->greeting_read += size;
        if (worker->greeting_read == strlen(GREETING)) {
            worker->phase = WORKER_READY;
            handler_report_start(runner->handler, NULL);
        }
    } else if (size == 0 || worker->process.exited) {
        explain_early_end(worker, runner, error);
    } else if (clock_now_ns() >= worker->phase_ends_ns) {
        buffer_append_string(error, "the worker did not write READY to descriptor 4 within ");
        units_format_duration(error, runner->revision->config.start_timeout_ns);
        buffer_append_string(error, " (start_timeout)");
    }
    return error->size == 0;
}

static bool await_greeting(struct worker *worker, struct runner *runner, struct buffer *error)
{
    while (worker->phase == WORKER_STARTING) {
        if (runner_is_cut_off(runner)) {
            buffer_append_string(error, "the worker was not ready before the task's deadline");
            return false;
        }
        struct pollfd fds[] = {{.fd = worker->replies, .events = POLLIN},
                               {.fd = worker->process.line, .events = POLLIN}};
        runner_poll(runner, fds, COUNT_OF(fds), MIN(worker->phase_ends_ns, runner->deadline_ns));
        if (fds[1].revents)
            process_read_news(&worker->process);
        if (!read_greeting(worker, runner, error)) {
            give_up(worker, runner, error);
            return false;
        }
    }
    return true;
}

bool worker_make_ready(struct worker *worker, struct runner *runner, struct buffer *error)
{
    if (worker->phase == WORKER_RETIRING)
        worker_end(worker, runner);
    if (worker->phase == WORKER_ABSENT && !start(worker, runner, error))
        return false;
    return await_greeting(worker, runner, error);
}

static uint64_t resident_bytes(struct worker *worker)
{
    char text[128] = "";
    if (worker->memory_file < 0) {
        char *path = format_string("/proc/%d/statm", worker->process.pid);
        worker->memory_file = open(path, O_RDONLY | O_CLOEXEC);
        free(path);
    }
    if (pread(worker->memory_file, text, sizeof text - 1, 0) <= 0)
        return 0;
    return strtoull(text + strcspn(text, " "), NULL, 10) * getpagesize();
}

bool worker_count_task_and_check_wear(struct worker *worker)
{
    return ++worker->tasks_done == worker->task_limit ||
           (worker->memory_limit && resident_bytes(worker) > worker->memory_limit);
}

void worker_retire(struct worker *worker, const struct runner *runner)
{
    int64_t kill_after_ns = runner->handler->kill_after_ns;
    fd_close(&worker->tasks);
    worker->phase = WORKER_RETIRING;
    worker->phase_ends_ns = clock_add(clock_now_ns(), MAX(kill_after_ns, SHORTEST_RETIREMENT));
}

void worker_await_death(struct worker *worker, struct runner *runner)
{
    int64_t now_ns = clock_now_ns();
    int64_t latest_ns = MAX(runner->deadline_ns, now_ns + SHORTEST_WAIT_FOR_DEATH);
    process_await_exit(&worker->process, runner, MIN(now_ns + LONGEST_DEATH, latest_ns));
}

static void discard_replies(void *context)
{
    struct worker *worker = context;
    char bytes[16 * KIB];
    if (read(worker->replies, bytes, sizeof bytes) == 0)
        fd_close(&worker->replies);
}

void worker_end(struct worker *worker, struct runner *runner)
{
    if (worker->phase == WORKER_ABSENT)
        return;
    if (worker->phase == WORKER_RETIRING)
        process_await_exit(&worker->process, runner, worker->phase_ends_ns);
    const struct drain replies = {&worker->replies, discard_replies, worker};
    process_end(&worker->process, runner, &replies, 1);
    worker->unread_at_end = pipe_unread(worker->tasks);
    release(worker);
}
