/* Does what its payload says. Files in the working folder are its signals and gates. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/executor_plugin.h"

struct thread {
    char setup[256];
    int tasks;
};

static atomic_int running;

static void touch(const char *name, uint64_t number)
{
    char path[64];
    snprintf(path, sizeof path, "%s-%" PRIu64, name, number);
    close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

static const char *thread_start(const struct executor_plugin_setup *setup, void **state)
{
    struct thread *thread = access("refuse", F_OK) == 0 ? NULL : calloc(1, sizeof *thread);
    if (!thread)
        return "told to refuse";
    snprintf(thread->setup, sizeof thread->setup, "%s %s %s %s", setup->executor, setup->dir,
             setup->socket, setup->env[0] ?: "");
    *state = thread;
    return NULL;
}

static void thread_stop(void *state)
{
    touch("stopped-after", ((struct thread *)state)->tasks);
    free(state);
}

static bool says(const struct executor_plugin_task *task, const char *word)
{
    return task->payload_size == strlen(word) && !memcmp(task->payload, word, task->payload_size);
}

static enum executor_outcome obey(struct thread *thread, struct executor_plugin_task *task)
{
    char text[512] = "";
    touch("entered", task->id);
    if (says(task, "crash"))
        kill(getpid(), SIGKILL);
    while (says(task, "wait") && access("go", F_OK) < 0 && !task->cancelled(task))
        usleep(1000);
    while (says(task, "overrun") && task->budget_ms(task) > 1)
        usleep(1000);
    if (says(task, "overrun") || says(task, "company"))
        usleep(20000);
    while (says(task, "flood") && task->write(task, text, sizeof text))
        continue;

    if (says(task, "describe"))
        snprintf(text, sizeof text, "%s %" PRIu64 " %u %" PRId64 " %d", thread->setup, task->id,
                 task->attempt, task->budget_ms(task), thread->tasks);
    else
        snprintf(text, sizeof text, "%d running", running);
    task->write(task, text, strlen(text));
    if (says(task, "retry"))
        return EXECUTOR_PLUGIN_RETRY;
    return says(task, "fail") ? EXECUTOR_PLUGIN_FAIL : EXECUTOR_PLUGIN_OK;
}

static enum executor_outcome run(void *state, struct executor_plugin_task *task)
{
    struct thread *thread = state;
    thread->tasks++;
    running++;
    enum executor_outcome outcome = obey(thread, task);
    running--;
    return outcome;
}

const struct executor_plugin executor_plugin = {EXECUTOR_PLUGIN_ABI, thread_start, run,
                                                thread_stop};
