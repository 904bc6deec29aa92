/* One client among threads and processes, and requests larger than a socket holds. */
#include "tests/unit/client/peer.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLERS 6
#define CALLS 200
#define BATCH 20000

/* Whether every reply was the caller's own. */
static bool call_many_times(executor_client *client)
{
    bool own = true;
    for (int i = 0; i < CALLS && own; i++) {
        char payload[32];
        int size = snprintf(payload, sizeof payload, "%d-%d", gettid(), i);
        struct executor_bytes result = {0};
        own = !executor_call(client, "e", payload, (size_t)size, NULL, &result) &&
              strcmp(result.data, payload) == 0;
        executor_bytes_free(&result);
    }
    return own;
}

static void *call_from_thread(void *client)
{
    return call_many_times(client) ? client : NULL;
}

static void threads_get_their_own_replies(void **state)
{
    struct peer *peer = *state;
    pid_t server = peer_start_echo(peer);
    pthread_t threads[CALLERS];
    for (size_t i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_from_thread, peer->client), 0);
    for (size_t i = 0; i < CALLERS; i++) {
        void *succeeded;
        pthread_join(threads[i], &succeeded);
        assert_non_null(succeeded);
    }
    peer_stop_echo(server);
}

static void children_get_their_own_replies(void **state)
{
    struct peer *peer = *state;
    pid_t server = peer_start_echo(peer), children[CALLERS];
    assert_true(call_many_times(peer->client));
    for (size_t i = 0; i < CALLERS; i++)
        if ((children[i] = fork()) == 0)
            _exit(!call_many_times(peer->client));
    assert_true(call_many_times(peer->client));
    for (size_t i = 0; i < CALLERS; i++) {
        int status = -1;
        waitpid(children[i], &status, 0);
        assert_int_equal(status, 0);
    }
    peer_stop_echo(server);
}

static void a_child_does_not_hold_its_parents_connection_open(void **state)
{
    struct peer *peer = *state;
    PLAY(peer, ACCEPTS, ANSWERS("+OK\r\n"));
    assert_int_equal(executor_reload(peer->client), EXECUTOR_OK);
    peer_expect(peer, "RELOAD\n");
    int gate[2];
    assert_return_code(pipe(gate), 0);
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        _exit((int)read(gate[0], &(char){0}, 1));
    }
    PLAY(peer, ANSWERS("+OK\r\n"), STAYS_SILENT);
    assert_int_equal(executor_reload(peer->client), EXECUTOR_OK);
    peer_new_client(peer, 0);
    peer_expect(peer, "RELOAD\n");
    close(gate[0]);
    close(gate[1]);
    waitpid(child, NULL, 0);
}

/* The echo blocks while its replies are unread, so this needs reading and writing side by side. */
static void a_long_batch_does_not_deadlock(void **state)
{
    struct peer *peer = *state;
    pid_t server = peer_start_echo(peer);
    static struct executor_submission tasks[BATCH];
    static char digits[BATCH][12];
    for (int i = 0; i < BATCH; i++)
        tasks[i] = (struct executor_submission){
            "e", digits[i], .size = (size_t)snprintf(digits[i], sizeof digits[i], "%d", i + 1)};
    assert_int_equal(executor_submit_batch(peer->client, tasks, BATCH), EXECUTOR_OK);
    for (int i = 0; i < BATCH; i++)
        assert_int_equal(tasks[i].id, i + 1);
    peer_stop_echo(server);
}

static void a_large_payload_comes_back_whole(void **state)
{
    struct peer *peer = *state;
    pid_t server = peer_start_echo(peer);
    static char payload[4 * MIB];
    for (size_t i = 0; i < sizeof payload; i++)
        payload[i] = (char)('a' + i % 23);
    struct executor_bytes result;
    assert_int_equal(executor_call(peer->client, "e", payload, sizeof payload, NULL, &result),
                     EXECUTOR_OK);
    assert_int_equal(result.size, sizeof payload);
    assert_int_equal(memcmp(result.data, payload, sizeof payload), 0);
    executor_bytes_free(&result);
    peer_stop_echo(server);
}

static void *fail_otherwise(void *client)
{
    executor_submit(client, "e", NULL, 1, NULL, NULL);
    return strstr(executor_last_error(), "payload") ? client : NULL;
}

static void each_thread_has_its_own_last_error(void **state)
{
    struct peer *peer = *state;
    assert_int_equal(executor_submit(peer->client, NULL, "", 0, NULL, NULL), EXECUTOR_INVALID);
    pthread_t thread;
    void *saw_its_own;
    assert_int_equal(pthread_create(&thread, NULL, fail_otherwise, peer->client), 0);
    pthread_join(thread, &saw_its_own);
    assert_non_null(saw_its_own);
    assert_string_equal(executor_last_error(), "the executor's name is NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PEER_TEST(threads_get_their_own_replies),
        PEER_TEST(children_get_their_own_replies),
        PEER_TEST(a_child_does_not_hold_its_parents_connection_open),
        PEER_TEST(a_long_batch_does_not_deadlock),
        PEER_TEST(a_large_payload_comes_back_whole),
        PEER_TEST(each_thread_has_its_own_last_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
