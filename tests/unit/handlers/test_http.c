#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/handlers/rig.h"

/* One server and one rig serve all of these tests. */
static struct {
    pid_t pid;
    int input;
    long plain_port, tls_port, misnamed_port;
    struct handler_config defaults;
} server;

static int start_server(void **state)
{
    int ends[2];
    if (rig_set_up(state) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    char **argv = LIST("python3", text_of("%s/tests/unit/handlers/http_server.py", rig.top));
    assert_int_equal(posix_spawnp(&server.pid, argv[0], &actions, NULL, argv, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    server.input = ends[1];
    await_text("ports", "\n");
    char *rest;
    server.plain_port = strtol(file_text("ports"), &rest, 10);
    server.tls_port = strtol(rest, &rest, 10);
    server.misnamed_port = strtol(rest, NULL, 10);
    server.defaults = rig.config;
    server.defaults.kind = HANDLER_HTTP;
    return 0;
}

static int stop_server(void **state)
{
    close(server.input);
    waitpid(server.pid, NULL, 0);
    return rig_tear_down(state);
}

static void aim_at(const char *scheme, long port)
{
    rig.config.url = text_of("%s://127.0.0.1:%ld/tasks", scheme, port);
    rig_apply();
}

static int start_afresh(UNUSED void **state)
{
    rig.config = server.defaults;
    rig.options.max_result = 16 * MIB;
    aim_at("http", server.plain_port);
    handler_restart(rig.handler);
    return 0;
}

static void the_payload_is_posted_on_one_connection(UNUSED void **state)
{
    assert_ends(run("hello"), VERDICT_SUCCEEDED, "HELLO");
    assert_ends(run(""), VERDICT_SUCCEEDED, "");
    assert_upper_cases_large_payload();
    assert_ends(run("served"), VERDICT_SUCCEEDED, "4");
    handler_restart(rig.handler);
    assert_ends(run("served"), VERDICT_SUCCEEDED, "1");
}

static void headers_carry_the_task_and_the_config(UNUSED void **state)
{
    assert_ends(run("headers Executor-Task-Id Executor-Attempt Executor-Budget-Ms Content-Type"),
                VERDICT_SUCCEEDED, "41|2|0|application/octet-stream");
    run_within("headers Executor-Budget-Ms", HOUR);
    assert_in_range(strtol(rig.last.output->data, NULL, 10), 3500000, 3600000);
    rig.config.headers = LIST("content-type: application/json", "X-Key: k");
    rig_apply();
    assert_ends(run("headers Content-Type X-Key"), VERDICT_SUCCEEDED, "application/json|k");
}

static void the_status_decides(UNUSED void **state)
{
    static const int final[] = {400, 413, 415, 422}, passing[] = {401, 404, 429, 500};
    assert_ends(run("status 202"), VERDICT_SUCCEEDED, "because");
    for (size_t i = 0; i < COUNT_OF(final); i++) {
        assert_ends(run(text_of("status %d", final[i])), VERDICT_FAILED,
                    text_of("HTTP %d: because", final[i]));
        assert_ends(run(text_of("status %d", passing[i])), VERDICT_RETRY,
                    text_of("HTTP %d: because", passing[i]));
    }
    assert_mentions(run("status 307"), VERDICT_RETRY, "redirects are not followed");
    assert_ends(run("served"), VERDICT_SUCCEEDED, "11");
    assert_mentions(run("short"), VERDICT_RETRY, "the HTTP request failed");
}

static void retry_after_is_passed_on(UNUSED void **state)
{
    assert_int_equal(run("status 503 7")->retry_after_ns, 7 * SECOND);
    assert_int_equal(run("status 503")->retry_after_ns, 0);
    assert_int_equal(run("status 503 soon")->retry_after_ns, 0);
    assert_int_equal(run("status 503 Sun, 06 Nov 1994 08:49:37 GMT")->retry_after_ns, 0);
    assert_int_equal(run("status 429 999999999999999")->retry_after_ns, 24 * HOUR);
    char date[64];
    time_t then = time(NULL) + 3600;
    strftime(date, sizeof date, "%a, %d %b %Y %T GMT", gmtime(&then));
    assert_in_range(run(text_of("status 429 %s", date))->retry_after_ns, HOUR - MINUTE, HOUR);
}

static void a_result_past_the_limit_fails(UNUSED void **state)
{
    rig.options.max_result = 5;
    rig_apply();
    assert_mentions(run("abcdef"), VERDICT_FAILED, "larger than max_payload (5 bytes)");
    assert_ends(run("abcde"), VERDICT_SUCCEEDED, "ABCDE");
}

static void a_quoted_secret_is_masked(UNUSED void **state)
{
    rig.config.headers = LIST("Authorization: Bearer s3cret");
    rig_apply();
    assert_mentions(run("quote"), VERDICT_RETRY, "HTTP 401: bad [*************] [******]...");
    assert_true(rig.last.output->size < 3 * KIB);
}

static void a_request_can_be_stopped_or_time_out(UNUSED void **state)
{
    struct job job;
    job_start(&job, attempt_of("hang"), rig.runner);
    await_file("hanging");
    attempt_stop(rig.handler, &job.attempt, STOP_GENTLY);
    assert_ends(job_finish(&job), VERDICT_STOPPED, "stopped");
    assert_ends(run_within("hang", 200 * MILLISECOND), VERDICT_TIMED_OUT, "timed out");
    assert_ends(run("next"), VERDICT_SUCCEEDED, "NEXT");
}

static void certificates_are_verified(UNUSED void **state)
{
    aim_at("https", server.tls_port);
    assert_mentions(run("a"), VERDICT_RETRY, "certificate");
    rig.config.ca_file = text_of("%s/right.pem", rig.folder);
    rig_apply();
    assert_ends(run("a"), VERDICT_SUCCEEDED, "A");
    rig.config.ca_file = text_of("%s/wrong.pem", rig.folder);
    aim_at("https", server.misnamed_port);
    assert_mentions(run("a"), VERDICT_RETRY, "subject name");
    rig.config.ca_file = text_of("%s/missing.pem", rig.folder);
    rig_apply();
    assert_mentions(run("a"), VERDICT_UNAVAILABLE, "missing.pem");
}

static void a_unix_socket_can_be_the_target(UNUSED void **state)
{
    rig.config.unix_socket = text_of("%s/http.sock", rig.folder);
    rig.config.url = "http://service.invalid/tasks";
    rig_apply();
    assert_ends(run("headers Host"), VERDICT_SUCCEEDED, "service.invalid");
    rig.config.unix_socket = text_of("%s/nobody.sock", rig.folder);
    rig.config.url = "http://user:s3cret@service.invalid/?key=s3cret";
    rig_apply();
    assert_mentions(run(""), VERDICT_RETRY, "the HTTP request failed");
    assert_null(strstr(rig.last.output->data, "s3cret"));
}

static void proxy_variables_and_other_schemes_are_not_used(UNUSED void **state)
{
    unsetenv("no_proxy");
    unsetenv("NO_PROXY");
    setenv("http_proxy", text_of("http://127.0.0.1:%ld", server.tls_port), 1);
    assert_ends(run("direct"), VERDICT_SUCCEEDED, "DIRECT");
    rig.config.url = text_of("file://%s/ports", rig.folder);
    rig_apply();
    assert_mentions(run(""), VERDICT_RETRY, "\"file\"");
}

#define HTTP_TEST(test) cmocka_unit_test_setup(test, start_afresh)

int main(void)
{
    const struct CMUnitTest tests[] = {
        HTTP_TEST(the_payload_is_posted_on_one_connection),
        HTTP_TEST(headers_carry_the_task_and_the_config),
        HTTP_TEST(the_status_decides),
        HTTP_TEST(retry_after_is_passed_on),
        HTTP_TEST(a_result_past_the_limit_fails),
        HTTP_TEST(a_quoted_secret_is_masked),
        HTTP_TEST(a_request_can_be_stopped_or_time_out),
        HTTP_TEST(certificates_are_verified),
        HTTP_TEST(a_unix_socket_can_be_the_target),
        HTTP_TEST(proxy_variables_and_other_schemes_are_not_used),
    };
    return cmocka_run_group_tests(tests, start_server, stop_server);
}
