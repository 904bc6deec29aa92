/* Submits each argument as a task, then prints the results in order.
 *
 *     EXECUTORD_SOCKET=executord.sock build/examples/producer upper one two three
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/executor.h"

static bool print_result(executor_client *client, const struct executor_submission *task)
{
    if (task->code != EXECUTOR_OK) {
        fprintf(stderr, "%s: %s\n", (const char *)task->payload, executor_code_name(task->code));
        return false;
    }
    struct executor_wait_options wait = {.timeout_ms = 60000};
    struct executor_bytes result;
    if (executor_result(client, task->id, &wait, &result) != EXECUTOR_OK) {
        fprintf(stderr, "task %" PRId64 ": %s\n", task->id, executor_last_error());
        return false;
    }
    printf("task %" PRId64 ": %s\n", task->id, result.data);
    executor_bytes_free(&result);
    return true;
}

static bool run_tasks(executor_client *client, const char *name, char **payloads, size_t count)
{
    struct executor_submission *tasks = calloc(count, sizeof *tasks);
    if (!tasks)
        return false;
    for (size_t i = 0; i < count; i++)
        tasks[i] = (struct executor_submission){
            .name = name, .payload = payloads[i], .size = strlen(payloads[i])};

    /* Each task is accepted or refused by itself, so go on to look at them all. */
    if (executor_submit_batch(client, tasks, count) != EXECUTOR_OK)
        fprintf(stderr, "%s\n", executor_last_error());
    bool succeeded = true;
    for (size_t i = 0; i < count; i++)
        succeeded &= print_result(client, &tasks[i]);
    free(tasks);
    return succeeded;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: %s EXECUTOR PAYLOAD...\n", argv[0]);
        return 2;
    }
    executor_client *client;
    if (executor_client_new(NULL, &client) != EXECUTOR_OK) {
        fprintf(stderr, "%s\n", executor_last_error());
        return 1;
    }
    bool succeeded = run_tasks(client, argv[1], argv + 2, (size_t)argc - 2);
    executor_client_free(client);
    return succeeded ? 0 : 1;
}
