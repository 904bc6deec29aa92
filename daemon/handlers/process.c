#include "daemon/handlers/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/handlers/descriptors.h"
#include "daemon/handlers/environment.h"
#include "daemon/handlers/guard.h"

/* A zombie whose parent has left the group would keep the group from ever being empty. */
#define LONGEST_WAIT_FOR_KILLED_GROUP (5 * SECOND)

static const char *likely_fix(int error, const char *program)
{
    if (error == ENOENT && !strchr(program, '/'))
        return "; it is looked for in PATH, so write ./ before a file in the handler's folder";
    if (error == ENOENT)
        return "; check the path, and the interpreter on its #! line";
    if (error == EACCES)
        return "; make it executable for the daemon's user";
    return error == ENOEXEC ? "; a script must begin with a #! line" : "";
}

static void explain_failure(const struct handler_config *config, int error, struct buffer *out)
{
    buffer_printf(out, "cannot start %s: ", config->argv[0]);
    if (error == ESHUTDOWN)
        buffer_append_string(out, SUPERVISOR_GONE);
    else if (access(config->dir, X_OK) < 0)
        buffer_printf(out, "cannot enter the folder %s: %m", config->dir);
    else
        buffer_printf(out, "%s%s", strerror(error), likely_fix(error, config->argv[0]));
}

static void append_with_nul(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text) + 1);
}

bool process_start(struct process *process, struct runner *runner, const struct attempt *attempt,
                   const int *fds, size_t fd_count, struct buffer *error)
{
    const struct handler_config *config = &runner->revision->config;
    struct launch launch = {.fds = fds, .fd_count = fd_count, .leased = attempt && attempt->leased};
    struct buffer strings = {0};
    append_with_nul(&strings, config->dir);
    do
        append_with_nul(&strings, config->argv[launch.argument_count++]);
    while (config->argv[launch.argument_count]);
    environment_append(&strings, runner, attempt);
    if (strings.failed)
        out_of_memory();
    launch.strings = (struct slice){strings.data, strings.size};

    *process = (struct process){.line = -1};
    process->pid = supervisor_spawn(runner->handler->handlers->supervisor, &launch, &process->line);
    buffer_free(&strings);
    if (process->pid < 0)
        explain_failure(config, -process->pid, error);
    return process->pid > 0;
}

void process_read_news(struct process *process)
{
    struct report report;
    ssize_t size;
    /* A signal that the guard had not read when it hung up gives ECONNRESET ahead of the news. */
    while ((size = recv(process->line, &report, sizeof report, MSG_DONTWAIT)) != 0) {
        if (size == sizeof report) {
            process->exited = true;
            process->status = report.value;
        } else if (errno != ECONNRESET) {
            return;
        }
    }
    fd_close(&process->line);
    if (!process->exited) {
        kill(-process->pid, SIGKILL);
        process->exited = process->lost = true;
    }
}

static void await_news(struct process *process, struct runner *runner, const struct drain *drains,
                       size_t drain_count, int64_t until_ns)
{
    struct pollfd fds[MOST_POLLED_FDS] = {{.fd = process->line, .events = POLLIN}};
    for (size_t i = 0; i < drain_count; i++)
        fds[1 + i] = (struct pollfd){.fd = *drains[i].fd, .events = POLLIN};
    runner_poll(runner, fds, 1 + drain_count, until_ns);
    for (size_t i = 0; i < drain_count; i++)
        if (fds[1 + i].revents)
            drains[i].read(drains[i].context);
    if (fds[0].revents)
        process_read_news(process);
}

void process_await_exit(struct process *process, struct runner *runner, int64_t until_ns)
{
    while (!process->exited && runner_stop_request(runner) == STOP_NONE &&
           clock_now_ns() < until_ns)
        await_news(process, runner, NULL, 0, until_ns);
}

static void signal_group(const struct process *process, int signal_number)
{
    if (process->line >= 0)
        send(process->line, &signal_number, sizeof signal_number, MSG_NOSIGNAL);
}

void process_set_leased(struct process *process, bool leased)
{
    if (process->leased != leased)
        signal_group(process, leased ? LINE_LEASED : LINE_NOT_LEASED);
    process->leased = leased;
}

void process_end(struct process *process, struct runner *runner, const struct drain *drains,
                 size_t drain_count)
{
    int64_t until_ns = clock_add(clock_now_ns(), runner->handler->kill_after_ns);
    if (runner_stop_request(runner) != STOP_NOW)
        signal_group(process, SIGTERM);
    while (process->line >= 0 && runner_stop_request(runner) != STOP_NOW &&
           clock_now_ns() < until_ns)
        await_news(process, runner, drains, drain_count, until_ns);

    signal_group(process, SIGKILL);
    while (!process->exited)
        await_news(process, runner, NULL, 0, NEVER);
    until_ns = clock_now_ns() + LONGEST_WAIT_FOR_KILLED_GROUP;
    while (process->line >= 0 && clock_now_ns() < until_ns)
        await_news(process, runner, NULL, 0, until_ns);
    fd_close(&process->line);
}

void process_describe_exit(const struct process *process, struct buffer *out)
{
    int signal_number = WTERMSIG(process->status);
    if (process->lost)
        buffer_append_string(out, "was killed because " SUPERVISOR_GONE);
    else if (WIFEXITED(process->status))
        buffer_printf(out, "exited with status %d", WEXITSTATUS(process->status));
    else if (process->leased && signal_number == SIGKILL)
        buffer_append_string(out,
                             "was killed by SIGKILL, perhaps because the host's lease ran out");
    else if (sigabbrev_np(signal_number))
        buffer_printf(out, "was killed by SIG%s", sigabbrev_np(signal_number));
    else
        buffer_printf(out, "was killed by signal %d", signal_number);
}

void tail_append(struct buffer *tail, struct slice bytes)
{
    size_t kept = MIN(bytes.size, LONGEST_ERROR_TEXT);
    buffer_append(tail, bytes.data + bytes.size - kept, kept);
    if (tail->size > LONGEST_ERROR_TEXT)
        buffer_consume(tail, tail->size - LONGEST_ERROR_TEXT);
}
