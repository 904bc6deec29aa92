/* Lost connections, silence and nonsense. SIGPIPE keeps its default action, so it would end the
 * tests. */
#include "tests/unit/client/peer.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define SHORT_TIMEOUT_MS 100

static char larger_than_a_socket_holds[8 * MIB];

static enum executor_code submit(struct peer *peer, const char *payload)
{
    return executor_submit(peer->client, "e", payload, strlen(payload), NULL, NULL);
}

static void make_idle_connection(struct peer *peer)
{
    PLAY(peer, ACCEPTS, ANSWERS(":1\r\n"));
    assert_int_equal(submit(peer, "first"), EXECUTOR_OK);
    peer_expect(peer, "SUBMIT e first\n");
}

static void a_connection_that_died_idle_is_replaced(void **state)
{
    struct peer *peer = *state;
    make_idle_connection(peer);
    PLAY(peer, HANGS_UP);
    peer_expect(peer, "");
    make_idle_connection(peer);
}

static void a_submit_whose_answer_is_lost_is_not_repeated(void **state)
{
    struct peer *peer = *state;
    make_idle_connection(peer);
    PLAY(peer, READS, HANGS_UP);
    assert_int_equal(submit(peer, "once"), EXECUTOR_OUTCOME_UNKNOWN);
    assert_non_null(strstr(executor_last_error(), "may have been accepted"));
    peer_expect(peer, "SUBMIT e once\n");
    make_idle_connection(peer);
}

static void a_question_whose_answer_is_lost_is_asked_again(void **state)
{
    struct peer *peer = *state;
    make_idle_connection(peer);
    PLAY(peer, READS, ACCEPTS, ANSWERS("$2\r\n{}\r\n"));
    assert_int_equal(executor_status(peer->client, "e", NULL), EXECUTOR_OK);
    peer_expect(peer, "STATUS e\nSTATUS e\n");
}

static void a_broken_batch_tells_accepted_from_unknown_from_unsent(void **state)
{
    struct peer *peer = *state;
    struct executor_submission tasks[] = {
        {"e", "a", .size = 1},
        {"e", "b", .size = 1},
        {"e", larger_than_a_socket_holds, .size = sizeof larger_than_a_socket_holds},
        {"e", "d", .size = 1}};
    PLAY(peer, ACCEPTS, ANSWERS("+PONG\r\n"), ANSWERS(":5\r\n"), READS, HANGS_UP);
    assert_int_equal(executor_submit_batch(peer->client, tasks, 4), EXECUTOR_OUTCOME_UNKNOWN);
    assert_int_equal(tasks[0].id, 5);
    assert_int_equal(tasks[1].code, EXECUTOR_OUTCOME_UNKNOWN);
    assert_int_equal(tasks[2].code, EXECUTOR_NO_DAEMON);
    assert_int_equal(tasks[3].code, EXECUTOR_NO_DAEMON);
    peer_expect(peer, "PING\nSUBMIT e a\nSUBMIT e b\n");
}

static void half_a_request_is_known_to_have_done_nothing(void **state)
{
    struct peer *peer = *state;
    PLAY(peer, ACCEPTS, {READ_BYTE, NULL}, HANGS_UP);
    assert_int_equal(executor_submit(peer->client, "e", larger_than_a_socket_holds,
                                     sizeof larger_than_a_socket_holds, NULL, NULL),
                     EXECUTOR_NO_DAEMON);
    peer_expect(peer, "");
}

static void being_turned_away_refuses_the_whole_batch(void **state)
{
    struct peer *peer = *state;
    struct executor_submission tasks[] = {{"e", "a", .size = 1}, {"e", "b", .size = 1}};
    PLAY(peer, ACCEPTS, SENDS("-BUSY too many connections\r\n"), HANGS_UP);
    assert_int_equal(executor_submit_batch(peer->client, tasks, 2), EXECUTOR_BUSY);
    assert_int_equal(tasks[1].code, EXECUTOR_BUSY);
    peer_expect(peer, "");
}

static void silence_times_out_and_drops_the_connection(void **state)
{
    struct peer *peer = *state;
    peer_new_client(peer, SHORT_TIMEOUT_MS);
    struct executor_submit_options briefly = {.timeout_ms = SHORT_TIMEOUT_MS};
    PLAY(peer, ACCEPTS, STAYS_SILENT, ACCEPTS, STAYS_SILENT, ACCEPTS, STAYS_SILENT);
    assert_int_equal(submit(peer, "x"), EXECUTOR_OUTCOME_UNKNOWN);
    assert_int_equal(executor_call(peer->client, "e", "y", 1, &briefly, NULL), EXECUTOR_TIMEOUT);
    assert_int_equal(executor_query(peer->client, (const char *[]){"PING"}, 1, 0, NULL),
                     EXECUTOR_TIMEOUT);
    peer_expect(peer, "SUBMIT e x\nCALL e y\nPING\n");
}

static void ignore_signal(int number UNUSED)
{
}

static void signals_neither_cut_a_wait_short_nor_prolong_it(void **state)
{
    struct peer *peer = *state;
    peer_new_client(peer, SHORT_TIMEOUT_MS);
    timer_t timer;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    sigset_t usr1;
    sigemptyset(&usr1);
    sigaddset(&usr1, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &usr1, NULL); /* for the peer's thread */
    PLAY(peer, ACCEPTS, STAYS_SILENT);
    pthread_sigmask(SIG_UNBLOCK, &usr1, NULL);
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGUSR1}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {0, 2000000}}, NULL);
    enum executor_code code = executor_task(peer->client, 1, NULL);
    timer_delete(timer);
    assert_int_equal(code, EXECUTOR_TIMEOUT);
    peer_expect(peer, "TASK 1\n");
}

static void nonsense_is_never_taken_for_an_answer(void **state)
{
    struct peer *peer = *state;
    const char *replies[] = {"HTTP/1.1 400\r\n",
                             "$-1\r\n",
                             "$1\r\nxyz",
                             ":1x\r\n",
                             "+\n",
                             "*0\r\n",
                             "$99999999999999999999999999\r\n"};
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        PLAY(peer, ACCEPTS, ANSWERS(replies[i]), STAYS_SILENT);
        assert_int_equal(executor_task(peer->client, 1, NULL), EXECUTOR_PROTOCOL);
        peer_expect(peer, "TASK 1\n");
    }
    PLAY(peer, ACCEPTS, ANSWERS("+OK\r\n"), STAYS_SILENT);
    assert_int_equal(submit(peer, "x"), EXECUTOR_OUTCOME_UNKNOWN);
    peer_expect(peer, "SUBMIT e x\n");
}

int main(void)
{
    signal(SIGPIPE, SIG_DFL);
    const struct CMUnitTest tests[] = {
        PEER_TEST(a_connection_that_died_idle_is_replaced),
        PEER_TEST(a_submit_whose_answer_is_lost_is_not_repeated),
        PEER_TEST(a_question_whose_answer_is_lost_is_asked_again),
        PEER_TEST(a_broken_batch_tells_accepted_from_unknown_from_unsent),
        PEER_TEST(half_a_request_is_known_to_have_done_nothing),
        PEER_TEST(being_turned_away_refuses_the_whole_batch),
        PEER_TEST(silence_times_out_and_drops_the_connection),
        PEER_TEST(signals_neither_cut_a_wait_short_nor_prolong_it),
        PEER_TEST(nonsense_is_never_taken_for_an_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
