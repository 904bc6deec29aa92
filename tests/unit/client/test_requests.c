/* What each call sends, and what it makes of the reply. */
#include "tests/unit/client/peer.h"

#include <stdlib.h>

static void submit_sends_every_option(void **state)
{
    struct peer *peer = *state;
    struct executor_submit_options options = {true, true, -3, 10, 20, "u", "k", .parent = 9};
    int64_t id = 0;
    PLAY(peer, ACCEPTS, ANSWERS(":41\r\n"), ANSWERS(":42\r\n"));
    assert_int_equal(executor_submit(peer->client, "e", "a\r\nb", 4, &options, &id), EXECUTOR_OK);
    assert_int_equal(id, 41);
    assert_int_equal(executor_submit(peer->client, "e", NULL, 0, NULL, NULL), EXECUTOR_OK);
    peer_expect(peer, "SUBMIT e a\r\nb DURABLE AWAITED PRIORITY -3 DELAY 10 DEADLINE 20 UNIQUE u "
                      "KEY k PARENT 9\nSUBMIT e \n");
}

static void a_reply_may_arrive_in_pieces(void **state)
{
    struct peer *peer = *state;
    struct executor_bytes result;
    PLAY(peer, ACCEPTS, READS, {TRICKLE, "$12\r\nhello\r\nworld\r\n"});
    assert_int_equal(executor_call(peer->client, "e", "x", 1, NULL, &result), EXECUTOR_OK);
    assert_int_equal(result.size, 12);
    assert_string_equal(result.data, "hello\r\nworld");
    executor_bytes_free(&result);
    peer_expect(peer, "CALL e x\n");
}

static void each_error_has_its_code_and_keeps_the_connection(void **state)
{
    struct peer *peer = *state;
    PLAY(peer, ACCEPTS, ANSWERS("-SURPRISE from a later version\r\n"));
    assert_int_equal(executor_cancel(peer->client, 7), EXECUTOR_ERR);
    peer_expect(peer, "CANCEL 7\n");
    for (enum executor_code code = EXECUTOR_BUSY; code <= EXECUTOR_CANCELLED; code++) {
        char line[64];
        int length = snprintf(line, sizeof line, "-%s 100%%s why\r\n", executor_code_name(code));
        struct executor_bytes untouched = {.size = 5};
        PLAY(peer, ANSWERS(line));
        assert_int_equal(executor_result(peer->client, 7, NULL, &untouched), code);
        peer_expect(peer, "RESULT 7\n");
        line[length - 2] = '\0';
        assert_string_equal(executor_last_error(), line + 1);
        assert_int_equal(untouched.size, 5);
    }
}

static void waits_pass_on_their_timeout(void **state)
{
    struct peer *peer = *state;
    struct executor_wait_options at_once = {0}, briefly = {250, 3};
    PLAY(peer, ACCEPTS, ANSWERS("-TIMEOUT\r\n"), ANSWERS("$2\r\n{}\r\n"));
    assert_int_equal(executor_result(peer->client, 7, &at_once, NULL), EXECUTOR_TIMEOUT);
    assert_int_equal(executor_await(peer->client, 7, 2, &briefly, NULL), EXECUTOR_OK);
    peer_expect(peer, "RESULT 7 0\nAWAIT 7 2 250 PARENT 3\n");
}

static void a_batch_gives_each_task_its_own_answer(void **state)
{
    struct peer *peer = *state;
    struct executor_submission tasks[] = {
        {"e", "a", .size = 1}, {"e", "b", .size = 1}, {"f", "c", .size = 1}};
    PLAY(peer, ACCEPTS, READS, READS, READS, READS,
         SENDS("+PONG\r\n-BUSY full\r\n:5\r\n-NOTFOUND f\r\n"));
    assert_int_equal(executor_submit_batch(peer->client, tasks, 3), EXECUTOR_BUSY);
    assert_string_equal(executor_last_error(), "BUSY full");
    assert_int_equal(tasks[0].id, 0);
    assert_int_equal(tasks[1].code, EXECUTOR_OK);
    assert_int_equal(tasks[1].id, 5);
    assert_int_equal(tasks[2].code, EXECUTOR_NOTFOUND);
    peer_expect(peer, "PING\nSUBMIT e a\nSUBMIT e b\nSUBMIT f c\n");
}

static void note_result(void *context, size_t index, enum executor_code code, const char *data,
                        size_t size)
{
    buffer_printf(context, "%zu %s %.*s;", index, executor_code_name(code), (int)size, data);
}

static void results_of_a_batch_come_in_order(void **state)
{
    struct peer *peer = *state;
    struct buffer seen = {0};
    PLAY(peer, ACCEPTS, ANSWERS("+PONG\r\n"), ANSWERS("-FAILED no\r\n"), ANSWERS("$3\r\nyes\r\n"));
    assert_int_equal(
        executor_result_batch(peer->client, (int64_t[]){8, 6}, 2, NULL, note_result, &seen),
        EXECUTOR_FAILED);
    assert_string_equal(buffer_string(&seen), "0 FAILED FAILED no;1 OK yes;");
    buffer_free(&seen);
    peer_expect(peer, "PING\nRESULT 8\nRESULT 6\n");
}

static void bad_arguments_send_nothing(void **state)
{
    struct peer *peer = *state;
    struct executor_submit_options negative = {.delay_ms = -1};
    struct executor_submission tasks[] = {{"e", "a", .size = 1}, {"e", NULL, .size = 1}};
    PLAY(peer, HANGS_UP);
    assert_int_equal(executor_submit(peer->client, NULL, "", 0, NULL, NULL), EXECUTOR_INVALID);
    assert_int_equal(executor_call(peer->client, "e", "", 0, &negative, NULL), EXECUTOR_INVALID);
    assert_int_equal(executor_request(peer->client, NULL, NULL, 0, 0, NULL), EXECUTOR_INVALID);
    assert_int_equal(executor_submit_batch(peer->client, tasks, 2), EXECUTOR_INVALID);
    assert_int_equal(tasks[0].code, EXECUTOR_INVALID);
    assert_int_equal(executor_submit_batch(peer->client, NULL, 0), EXECUTOR_OK);
    peer_expect(peer, "");
}

static void submit_as_handler_of(struct peer *peer, const char *socket, const char *transcript)
{
    setenv("EXECUTOR_TASK_ID", "77", 1);
    setenv("EXECUTORD_SOCKET", socket, 1);
    peer_new_client(peer, 0);
    PLAY(peer, ACCEPTS, ANSWERS(":1\r\n"), ANSWERS("$0\r\n\r\n"));
    assert_int_equal(executor_submit(peer->client, "e", "x", 1, NULL, NULL), EXECUTOR_OK);
    assert_int_equal(executor_result(peer->client, 1, NULL, NULL), EXECUTOR_OK);
    peer_expect(peer, transcript);
}

static void the_parent_is_named_only_to_its_own_daemon(void **state)
{
    struct peer *peer = *state;
    char path[128];
    snprintf(path, sizeof path, "%s/./socket", peer->folder);
    submit_as_handler_of(peer, path, "SUBMIT e x PARENT 77\nRESULT 1 PARENT 77\n");
    snprintf(path, sizeof path, "%s/another", peer->folder);
    submit_as_handler_of(peer, path, "SUBMIT e x\nRESULT 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PEER_TEST(submit_sends_every_option),
        PEER_TEST(a_reply_may_arrive_in_pieces),
        PEER_TEST(each_error_has_its_code_and_keeps_the_connection),
        PEER_TEST(waits_pass_on_their_timeout),
        PEER_TEST(a_batch_gives_each_task_its_own_answer),
        PEER_TEST(results_of_a_batch_come_in_order),
        PEER_TEST(bad_arguments_send_nothing),
        PEER_TEST(the_parent_is_named_only_to_its_own_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
