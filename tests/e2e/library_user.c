/* `library_user EXECUTOR`: does what each line of input names, all through one client. Prints
 * "PAYLOAD CODE ANSWER" for each task, where no payload is used twice, and then an empty line. */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/executor.h"

#define THREADS 4
#define CALLS 25
#define BATCH 2000
#define PAYLOAD_SIZE 32

static executor_client *client;
static const char *name;

static size_t make_payload(char *payload)
{
    static atomic_int number;
    return (size_t)snprintf(payload, PAYLOAD_SIZE, "task-%d-%d", getpid(), number++);
}

static void call(void)
{
    char payload[PAYLOAD_SIZE];
    struct executor_bytes result = {0};
    enum executor_code code =
        executor_call(client, name, payload, make_payload(payload), NULL, &result);
    printf("%s %s %s\n", payload, executor_code_name(code), result.data ?: "-");
    executor_bytes_free(&result);
}

static void *call_many(void *unused)
{
    for (int i = 0; i < CALLS; i++)
        call();
    return unused;
}

static void call_from_threads(void)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, call_many, NULL) != 0)
            abort();
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void call_on_both_sides_of_a_fork(void)
{
    pid_t child = fork();
    call_many(NULL);
    if (child == 0)
        _exit(0);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        abort();
}

static void submit_batch(void)
{
    static struct executor_submission tasks[BATCH];
    static char payloads[BATCH][PAYLOAD_SIZE];
    for (size_t i = 0; i < BATCH; i++)
        tasks[i] =
            (struct executor_submission){name, payloads[i], .size = make_payload(payloads[i])};
    executor_submit_batch(client, tasks, BATCH);
    for (size_t i = 0; i < BATCH; i++)
        printf("%s %s %" PRId64 "\n", payloads[i], executor_code_name(tasks[i].code), tasks[i].id);
}

int main(int argc, char **argv)
{
    if (argc != 2 || executor_client_new(NULL, &client))
        return 2;
    name = argv[1];
    setlinebuf(stdout);
    for (char order[16]; fgets(order, sizeof order, stdin); puts("")) {
        if (strcmp(order, "call\n") == 0)
            call();
        else if (strcmp(order, "threads\n") == 0)
            call_from_threads();
        else if (strcmp(order, "fork\n") == 0)
            call_on_both_sides_of_a_fork();
        else if (strcmp(order, "batch\n") == 0)
            submit_batch();
    }
    executor_client_free(client);
    return 0;
}
