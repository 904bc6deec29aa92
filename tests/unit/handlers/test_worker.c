#include <signal.h>
#include <unistd.h>

#include "tests/unit/handlers/rig.h"

/* Runs each payload as a line of shell. */
#define OBEDIENT                                                                                   \
    "reply() { printf '%s %d\\n%s' $1 ${#2} \"$2\" >&4; }; echo READY >&4; "                       \
    "while read -r word id attempt budget length <&3; do "                                         \
    "eval \"$(head -c $length <&3)\"; done; echo $$ >>retired"
#define AWAIT_GO "until [ -e go ]; do sleep 0.01; done; "

#define use_script(script) use_process(HANDLER_WORKER, SHELL(script))

static pid_t worker_pid(void)
{
    assert_mentions(run("reply OK $$"), VERDICT_SUCCEEDED, "");
    return (pid_t)strtol(rig.last.output->data, NULL, 10);
}

static void check_example(char **argv)
{
    capture_log();
    use_process(HANDLER_WORKER, argv);
    assert_ends(run("hello\nworld \xe2\x82\xac\n"), VERDICT_SUCCEEDED,
                "HELLO\nWORLD \xe2\x82\xac\n");
    assert_ends(run(""), VERDICT_SUCCEEDED, "");
    assert_upper_cases_large_payload();
    assert_ends(run("again"), VERDICT_SUCCEEDED, "AGAIN");
    rig_stop();
    assert_string_equal(file_text("log"), "");
}

static void the_python_example_works(UNUSED void **state)
{
    check_example(LIST("python3", text_of("%s/examples/workers/upper.py", rig.top)));
}

static void the_node_example_works(UNUSED void **state)
{
    check_example(LIST("node", text_of("%s/examples/workers/upper.js", rig.top)));
}

static void the_shell_example_works(UNUSED void **state)
{
    check_example(LIST("sh", text_of("%s/examples/workers/upper.sh", rig.top)));
}

static void the_c_example_works(UNUSED void **state)
{
    check_example(LIST(text_of("%s/examples/worker", rig.build)));
}

static void one_process_gives_every_kind_of_reply(UNUSED void **state)
{
    use_script(OBEDIENT);
    pid_t pid = worker_pid();
    assert_ends(run("reply OK \"$word $id $attempt $budget\""), VERDICT_SUCCEEDED, "TASK 41 2 0");
    assert_ends(run("reply RETRY later"), VERDICT_RETRY, "later");
    assert_ends(run("reply FAIL never"), VERDICT_FAILED, "never");
    assert_ends(run("reply FAIL"), VERDICT_FAILED, "the worker gave no reason");
    assert_ends(run("for p in O 'K 2' '\\na' b; do sleep 0.01; printf \"$p\" >&4; done"),
                VERDICT_SUCCEEDED, "ab");
    run_within("reply OK $budget", HOUR);
    assert_in_range(strtol(rig.last.output->data, NULL, 10), 3500000, 3600000);
    assert_int_equal(worker_pid(), pid);
    rig_stop();
    assert_int_equal(await_pid("retired"), pid);
    assert_false(is_alive(pid));
}

static void what_it_prints_goes_to_the_log(UNUSED void **state)
{
    capture_log();
    use_script("head -c 200000 /dev/zero | tr '\\0' x; echo; " OBEDIENT "; printf unfinished");
    pid_t pid = worker_pid();
    assert_ends(run("echo 'OK 1'; printf 'a\\033[2J\\0b\\n' >&2; reply OK fine"), VERDICT_SUCCEEDED,
                "fine");
    await_text("log", text_of("jobs[%d]: a\\x1b[2J\\x00b\n", pid));
    rig_stop();
    assert_non_null(strstr(file_text("log"), text_of("jobs[%d]: OK 1\n", pid)));
    assert_non_null(strstr(file_text("log"), ": unfinished\n"));
}

static void a_crash_costs_one_attempt(UNUSED void **state)
{
    use_script(OBEDIENT);
    assert_ends(run("exit 7"), VERDICT_RETRY, "the worker exited with status 7");
    assert_ends(run("sleep 600 & echo $! >child; printf 'OK 9\\npart' >&4; kill -9 $$"),
                VERDICT_RETRY, "the worker was killed by SIGKILL");
    assert_false(is_alive(await_pid("child")));
    assert_ends(run("reply OK last; exit"), VERDICT_SUCCEEDED, "last");
    assert_ends(run("reply OK next"), VERDICT_SUCCEEDED, "next");
}

static void an_idle_death_costs_nothing(UNUSED void **state)
{
    use_script(OBEDIENT);
    for (int child_holds_pipes = 0; child_holds_pipes < 2; child_holds_pipes++) {
        if (child_holds_pipes)
            run("sleep 600 & reply OK");
        pid_t pid = worker_pid();
        kill(pid, SIGKILL);
        await_death(pid);
        assert_int_not_equal(worker_pid(), pid);
    }
}

static void a_broken_reply_is_explained_and_the_worker_replaced(UNUSED void **state)
{
    static const char *const headers[] = {"ok 1",  "OK", "OK -1",
                                          "OK 1x", "",   "OK 99999999999999999999"};
    rig.options.max_result = 10;
    use_script(OBEDIENT);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        assert_mentions(run(text_of("echo '%s' >&4", headers[i])), VERDICT_RETRY,
                        text_of("but wrote \"%s\"", headers[i]));
    assert_mentions(run("cat /dev/zero >&4"), VERDICT_RETRY, "must reply OK, RETRY or FAIL");
    assert_mentions(run("printf 'OK 1\\nab' >&4"), VERDICT_RETRY, "more than the length");
    assert_mentions(run("echo OK 999999999999 >&4"), VERDICT_FAILED, "larger than max_payload");
    assert_mentions(run("reply OK 12345678901"), VERDICT_FAILED, "larger than max_payload");
    assert_ends(run("reply OK 1234567890"), VERDICT_SUCCEEDED, "1234567890");
}

static void a_worker_that_cannot_start_is_unavailable(UNUSED void **state)
{
    use_process(HANDLER_WORKER, LIST("./missing"));
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "cannot start ./missing");
    use_script("echo no module named x >&2; exit 2");
    assert_ends(run(""), VERDICT_UNAVAILABLE,
                "the worker exited with status 2 before it wrote READY; "
                "it printed: no module named x");
    use_script("echo HELLO >&4; exec sleep 600");
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "but wrote \"HELLO\\n\"");
    use_script("echo READY >&4");
    assert_mentions(run("task"), VERDICT_UNAVAILABLE, "before it read a task");
    rig.config.start_timeout_ns = 50 * MILLISECOND;
    use_process(HANDLER_WORKER, LIST("sleep", "600"));
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "within 50ms (start_timeout)");
}

static void a_slow_start_outlasts_the_task_that_caused_it(UNUSED void **state)
{
    struct job job;
    use_script("echo $$ >>pids; " AWAIT_GO OBEDIENT);
    job_start(&job, attempt_of("reply OK"), rig.runner);
    pid_t pid = await_pid("pids");
    attempt_stop(rig.handler, &job.attempt, STOP_GENTLY);
    assert_int_equal(job_finish(&job)->verdict, VERDICT_STOPPED);

    struct attempt hurried = attempt_of("reply OK");
    hurried.deadline_ns = clock_now_ns() + 300 * MILLISECOND;
    assert_mentions(run_attempt(hurried), VERDICT_UNAVAILABLE, "not ready before");
    write_file("go", slice_of(""));
    assert_int_equal(worker_pid(), pid);
}

static void starting_does_not_come_out_of_the_budget(UNUSED void **state)
{
    use_script("sleep 0.3; " OBEDIENT);
    int64_t began_ns = clock_now_ns();
    run_within("reply OK $budget", HOUR);
    int64_t spent_ms = (clock_now_ns() - began_ns) / MILLISECOND;
    assert_in_range(strtol(rig.last.output->data, NULL, 10), 3600000 - spent_ms + 290, 3600000);
}

static void a_timeout_or_stop_ends_the_worker(UNUSED void **state)
{
    use_script(OBEDIENT);
    pid_t pid = worker_pid();
    assert_ends(run_within("exec sleep 600", 200 * MILLISECOND), VERDICT_TIMED_OUT, "timed out");
    assert_false(is_alive(pid));

    struct job job;
    pid = worker_pid();
    job_start(&job, attempt_of("touch busy; exec sleep 600"), rig.runner);
    await_file("busy");
    assert_int_equal(job.attempt.process_group, pid);
    attempt_stop(rig.handler, &job.attempt, STOP_GENTLY);
    assert_ends(job_finish(&job), VERDICT_STOPPED, "stopped");
    assert_false(is_alive(pid));
}

static void max_tasks_recycles_with_jitter(UNUSED void **state)
{
    rig.config.max_tasks = 50;
    use_script("echo READY >&4; n=100; "
               "while read -r _ <&3; do printf 'OK 3\\n%d' $((n += 1)) >&4; done");
    uint64_t lifetimes_seen = 0;
    for (long lives = 0, previous = 0, count; lives < 20; previous = count) {
        count = strtol(run("")->output->data, NULL, 10) - 100;
        if (count != previous + 1) {
            assert_in_range(previous, 45, 50);
            lifetimes_seen |= UINT64_C(1) << previous;
            lives++;
        }
        assert_in_range(count, 1, 50);
    }
    assert_true(__builtin_popcountll(lifetimes_seen) > 1);
}

static void max_memory_recycles_after_the_reply(UNUSED void **state)
{
    rig.config.max_memory = 8 * MIB;
    use_script(OBEDIENT);
    pid_t pid = worker_pid();
    assert_int_equal(worker_pid(), pid);
    assert_ends(run("big=$(head -c 9000000 /dev/zero | tr '\\0' x); reply OK grown"),
                VERDICT_SUCCEEDED, "grown");
    assert_int_equal(await_pid("retired"), pid);
    assert_int_not_equal(worker_pid(), pid);
}

static void a_change_rolls_the_worker_after_its_task(UNUSED void **state)
{
    struct job job;
    rig.config.env = LIST("VERSION=old");
    use_script(OBEDIENT);
    pid_t pid = worker_pid();
    rig.options.max_result = MIB;
    assert_false(rig_apply());
    assert_int_equal(worker_pid(), pid);

    job_start(&job, attempt_of("touch busy; " AWAIT_GO "reply OK $VERSION"), rig.runner);
    await_file("busy");
    rig.config.env = LIST("VERSION=new");
    assert_true(rig_apply());
    write_file("go", slice_of(""));
    assert_ends(job_finish(&job), VERDICT_SUCCEEDED, "old");
    assert_ends(run("reply OK $VERSION"), VERDICT_SUCCEEDED, "new");
    assert_int_equal(await_pid("retired"), pid);

    use_process(HANDLER_COMMAND, LIST("cat"));
    assert_ends(run("a command now"), VERDICT_SUCCEEDED, "a command now");
}

static void refresh_starts_and_replaces_the_worker_ahead_of_a_task(UNUSED void **state)
{
    use_script("echo $$ >pid; " OBEDIENT);
    runner_refresh(rig.runner);
    pid_t first = await_pid("pid");
    handler_restart(rig.handler);
    runner_refresh(rig.runner);
    pid_t second = await_pid("pid");
    assert_false(is_alive(first));
    assert_int_equal(worker_pid(), second);
}

static void a_worker_that_will_not_leave_is_killed(UNUSED void **state)
{
    rig.options.kill_after_ns = 10 * MILLISECOND;
    use_script("trap '' TERM; " OBEDIENT "; exec sleep 600");
    pid_t pid = worker_pid();
    runner_free(rig.runner);
    rig.runner = NULL;
    assert_false(is_alive(pid));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_python_example_works),
        RIG_TEST(the_node_example_works),
        RIG_TEST(the_shell_example_works),
        RIG_TEST(the_c_example_works),
        RIG_TEST(one_process_gives_every_kind_of_reply),
        RIG_TEST(what_it_prints_goes_to_the_log),
        RIG_TEST(a_crash_costs_one_attempt),
        RIG_TEST(an_idle_death_costs_nothing),
        RIG_TEST(a_broken_reply_is_explained_and_the_worker_replaced),
        RIG_TEST(a_worker_that_cannot_start_is_unavailable),
        RIG_TEST(a_slow_start_outlasts_the_task_that_caused_it),
        RIG_TEST(starting_does_not_come_out_of_the_budget),
        RIG_TEST(a_timeout_or_stop_ends_the_worker),
        RIG_TEST(max_tasks_recycles_with_jitter),
        RIG_TEST(max_memory_recycles_after_the_reply),
        RIG_TEST(a_change_rolls_the_worker_after_its_task),
        RIG_TEST(refresh_starts_and_replaces_the_worker_ahead_of_a_task),
        RIG_TEST(a_worker_that_will_not_leave_is_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
