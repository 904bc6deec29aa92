/* One process for each attempt. Its stdin is a file in memory, not a pipe, so that it can never
 * take part of a payload for the whole, even if the daemon dies. */
#include <errno.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include "daemon/handlers/descriptors.h"
#include "daemon/handlers/process.h"

#define READ_SIZE (16 * KIB)
/* How long after the exit a background process may keep the output open. */
#define LINGER (100 * MILLISECOND)

struct command {
    struct process process;
    int output, errors;
    uint64_t max_result;
    struct buffer result; /* grows at most one read past max_result */
    struct buffer error_tail;
};

static bool start(struct command *command, struct runner *runner, struct attempt *attempt)
{
    struct buffer error = {0};
    int fds[] = {memory_file_new("payload", attempt->payload), -1, -1};
    bool started = fds[STDIN_FILENO] >= 0 &&
                   pipe_from_child(&command->output, &fds[STDOUT_FILENO]) &&
                   pipe_from_child(&command->errors, &fds[STDERR_FILENO]);
    if (started)
        started = process_start(&command->process, runner, attempt, fds, COUNT_OF(fds), &error);
    else
        buffer_printf(&error, "cannot set up the command's input and output: %m");
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fd_close(&fds[i]);
    if (started)
        attempt->process_group = command->process.pid;
    else
        attempt_end_unavailable(attempt, buffer_string(&error));
    buffer_free(&error);
    return started;
}

static size_t read_some(int *fd, char *into, size_t room)
{
    ssize_t size = read(*fd, into, room);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        fd_close(fd);
    return MAX(size, 0);
}

static bool is_too_large(const struct command *command)
{
    return command->result.size > command->max_result;
}

static void read_output(void *context)
{
    struct command *command = context;
    char *room = must(buffer_reserve(&command->result, READ_SIZE));
    size_t size = read_some(&command->output, room, buffer_room(&command->result));
    if (!is_too_large(command))
        command->result.size += size;
}

static void read_errors(void *context)
{
    struct command *command = context;
    char bytes[READ_SIZE];
    size_t size = read_some(&command->errors, bytes, sizeof bytes);
    tail_append(&command->error_tail, (struct slice){bytes, size});
}

static void pump(struct command *command, struct runner *runner, int64_t until_ns)
{
    struct pollfd fds[] = {{.fd = command->output, .events = POLLIN},
                           {.fd = command->errors, .events = POLLIN},
                           {.fd = command->process.line, .events = POLLIN}};
    runner_poll(runner, fds, COUNT_OF(fds), until_ns);
    if (fds[0].revents)
        read_output(command);
    if (fds[1].revents)
        read_errors(command);
    if (fds[2].revents)
        process_read_news(&command->process);
}

/* Takes all that the pipes hold now, however late this thread gets to it. */
static void read_remainder(struct command *command)
{
    size_t whole = command->result.size + pipe_unread(command->output);
    while (command->result.size < whole && command->output >= 0 && !is_too_large(command))
        read_output(command);
    for (size_t n = howmany(pipe_unread(command->errors), READ_SIZE); n > 0; n--)
        read_errors(command);
}

static void linger(struct command *command, struct runner *runner)
{
    int64_t until_ns = clock_now_ns() + LINGER;
    while ((command->output >= 0 || command->errors >= 0) && clock_now_ns() < until_ns)
        pump(command, runner, until_ns);
    read_remainder(command);
}

static void end_group(struct command *command, struct runner *runner)
{
    const struct drain drains[] = {{&command->output, read_output, command},
                                   {&command->errors, read_errors, command}};
    process_end(&command->process, runner, drains, COUNT_OF(drains));
    read_remainder(command);
}

static void judge_failure(const struct command *command, struct attempt *attempt, struct slice tail)
{
    int status = command->process.status;
    bool for_good = WIFEXITED(status) && WEXITSTATUS(status) == EX_DATAERR;
    struct buffer reason = {0};
    if (!WIFEXITED(status) || tail.size <= 1) {
        buffer_append_string(&reason, "the command ");
        process_describe_exit(&command->process, &reason);
    }
    attempt_fail(attempt, for_good ? VERDICT_FAILED : VERDICT_RETRY, buffer_string(&reason), tail);
    buffer_free(&reason);
}

static void see_through(struct command *command, struct runner *runner, struct attempt *attempt)
{
    const struct process *process = &command->process;
    while (!process->exited && !is_too_large(command) && !runner_is_cut_off(runner))
        pump(command, runner, runner->deadline_ns);
    bool exited = process->exited;
    if (exited)
        linger(command, runner);
    bool too_large = is_too_large(command);
    if (exited && !process->lost && process->status == 0 && !too_large) {
        attempt_end(attempt, VERDICT_SUCCEEDED,
                    blob_new(command->result.data, command->result.size));
        return;
    }
    end_group(command, runner);
    struct slice tail = {command->error_tail.data, command->error_tail.size};
    if (process->lost)
        attempt_end_unavailable(attempt, SUPERVISOR_GONE);
    else if (too_large)
        attempt_end_too_large(attempt, command->max_result);
    else if (!exited)
        attempt_end_cut_off(attempt, tail);
    else
        judge_failure(command, attempt, tail);
}

static void run(struct runner *runner, struct attempt *attempt)
{
    struct command command = {.process.line = -1,

                              .output = -1,
                              .errors = -1,

                              .max_result = runner->handler->max_result};
    if (runner_start_clock(runner) && start(&command, runner, attempt))
        see_through(&command, runner, attempt);
    attempt->lost_supervisor = command.process.lost || command.process.pid == -ESHUTDOWN;
    fd_close(&command.process.line);
    fd_close(&command.output);
    fd_close(&command.errors);
    buffer_free(&command.result);
    buffer_free(&command.error_tail);
}

const struct runner_kind command_kind = {.run = run};
