#include <dirent.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/handlers/rig.h"

#define use_script(script) use_process(HANDLER_COMMAND, SHELL(script))

static void the_payload_goes_in_and_the_result_comes_out(UNUSED void **state)
{
    use_process(HANDLER_COMMAND, LIST("tr", "a-z", "A-Z"));
    assert_ends(run("$(touch x); `id`"), VERDICT_SUCCEEDED, "$(TOUCH X); `ID`");
    assert_ends(run(""), VERDICT_SUCCEEDED, "");
    assert_upper_cases_large_payload();
}

static void the_payload_may_go_unread(UNUSED void **state)
{
    use_script("exec <&-; echo done");
    assert_ends(run(text_of("%1000000d", 1)), VERDICT_SUCCEEDED, "done\n");
}

static void the_exit_status_decides(UNUSED void **state)
{
    use_process(HANDLER_COMMAND, LIST("sh"));
    assert_ends(run("echo noise >&2; echo fine"), VERDICT_SUCCEEDED, "fine\n");
    assert_ends(run("echo out; echo bad input >&2; exit 65"), VERDICT_FAILED, "bad input");
    assert_ends(run("echo later >&2; exit 1"), VERDICT_RETRY, "later");
    assert_ends(run("exit 3"), VERDICT_RETRY, "the command exited with status 3");
    assert_ends(run("echo oh >&2; kill -9 $$"), VERDICT_RETRY,
                "the command was killed by SIGKILL: oh");
    assert_mentions(run("seq 100000 >&2; exit 1"), VERDICT_RETRY, "99999\n100000");
    assert_true(rig.last.output->size <= 2 * KIB);
}

static void the_environment_is_built_for_the_task(UNUSED void **state)
{
    setenv("NOTIFY_SOCKET", "inherited", 1);
    setenv("KEPT", "inherited", 1);
    setenv("REPLACED", "inherited", 1);
    rig.config.env = LIST("REPLACED=first", "REPLACED=last", "EXECUTOR_TASK_ID=0");
    use_script("echo $EXECUTOR_TASK_ID $EXECUTOR_ATTEMPT $EXECUTOR_BUDGET_MS $EXECUTOR_NAME "
               "$EXECUTORD_SOCKET $KEPT $REPLACED ${NOTIFY_SOCKET-unset}; "
               "grep -zc ^REPLACED= /proc/$$/environ");
    assert_ends(run(""), VERDICT_SUCCEEDED, "41 2 0 jobs /the/socket inherited last unset\n1\n");

    use_script("echo $EXECUTOR_BUDGET_MS");
    assert_in_range(strtol(run_within("", HOUR)->output->data, NULL, 10), 3500000, 3600000);
}

static void programs_are_found_from_the_handlers_folder_and_path(UNUSED void **state)
{
    assert_int_equal(mkdir("bin", 0700), 0);
    write_file("bin/where", slice_of("#!/bin/sh\necho \"${PWD##*/} [$1] [$2]\"\n"));
    rig.config.dir = text_of("%s/bin", rig.folder);
    use_process(HANDLER_COMMAND, LIST("./where", "", "a b"));
    assert_ends(run(""), VERDICT_SUCCEEDED, "bin [] [a b]\n");
    rig.config.env = LIST(text_of("PATH=%s", rig.config.dir));
    use_process(HANDLER_COMMAND, LIST("where"));
    assert_ends(run(""), VERDICT_SUCCEEDED, "bin [] []\n");
}

static void a_command_that_cannot_start_is_unavailable(UNUSED void **state)
{
    use_process(HANDLER_COMMAND, LIST("./script"));
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "cannot start ./script: No such file");
    write_file("script", slice_of("echo hello\n"));
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "must begin with a #! line");
    chmod("script", 0600);
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "make it executable");
    rig.config.dir = text_of("%s/missing", rig.folder);
    use_script("true");
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "cannot enter the folder");
}

static void a_result_past_the_limit_fails(UNUSED void **state)
{
    rig.options.max_result = 5;
    use_process(HANDLER_COMMAND, LIST("cat"));
    assert_ends(run("12345"), VERDICT_SUCCEEDED, "12345");
    assert_mentions(run("123456"), VERDICT_FAILED, "larger than max_payload (5 bytes)");
    use_process(HANDLER_COMMAND, LIST("yes"));
    assert_mentions(run(""), VERDICT_FAILED, "larger than max_payload");
}

static void a_background_process_does_not_hold_up_success(UNUSED void **state)
{
    use_script("sleep 600 & echo $! >child; echo started");
    assert_ends(run(""), VERDICT_SUCCEEDED, "started\n");
    pid_t child = await_pid("child");
    assert_true(is_alive(child));
    rig_stop();
    assert_false(is_alive(child));
}

static void a_failure_takes_its_group_with_it(UNUSED void **state)
{
    use_script("sleep 600 & echo $! >child; exit 1");
    assert_int_equal(run("")->verdict, VERDICT_RETRY);
    assert_false(is_alive(await_pid("child")));
}

static void the_deadline_ends_it(UNUSED void **state)
{
    use_process(HANDLER_COMMAND, LIST("sleep", "600"));
    assert_ends(run_within("", 20 * MILLISECOND), VERDICT_TIMED_OUT, "timed out");
}

static void a_timeout_that_passes_before_the_start_is_a_timeout(UNUSED void **state)
{
    use_process(HANDLER_COMMAND, LIST("sleep", "600"));
    assert_ends(run_within("", 0), VERDICT_TIMED_OUT, "timed out");
}

static void the_whole_group_gets_time_to_clean_up(UNUSED void **state)
{
    struct job job;
    use_script("sh -c 'trap \"touch asked; until [ -e go ]; do sleep 0.01; done; seq 99999; "
               "echo tidy >&2; exit\" TERM; echo $$ >child; while :; do sleep 0.01; done' & wait");
    job_start(&job, attempt_of(""), NULL);
    pid_t child = await_pid("child"), leader = getpgid(child);
    attempt_stop(rig.handler, &job.attempt, STOP_GENTLY);
    await_file("asked");
    await_death(leader);
    assert_int_equal(job.attempt.process_group, leader);
    write_file("go", slice_of(""));
    assert_mentions(job_finish(&job), VERDICT_STOPPED, "tidy");
    assert_false(is_alive(child));
}

#define STUBBORN "trap 'touch asked' TERM; echo $$ >pid; while :; do sleep 0.01; done"

static void sigkill_follows_after_kill_after(UNUSED void **state)
{
    struct job job;
    rig.options.kill_after_ns = 50 * MILLISECOND;
    use_script(STUBBORN);
    job_start(&job, attempt_of(""), NULL);
    pid_t pid = await_pid("pid");
    attempt_stop(rig.handler, &job.attempt, STOP_GENTLY);
    assert_int_equal(job_finish(&job)->verdict, VERDICT_STOPPED);
    assert_false(is_alive(pid));
}

static void stop_now_cuts_the_grace_short(UNUSED void **state)
{
    struct job job;
    rig.options.kill_after_ns = NEVER;
    use_script(STUBBORN);
    job_start(&job, attempt_of(""), NULL);
    pid_t pid = await_pid("pid");
    attempt_stop(rig.handler, &job.attempt, STOP_GENTLY);
    await_file("asked");
    assert_true(is_alive(pid));
    attempt_stop(rig.handler, &job.attempt, STOP_NOW);
    assert_int_equal(job_finish(&job)->verdict, VERDICT_STOPPED);
    assert_false(is_alive(pid));
}

static void a_stop_is_never_missed(UNUSED void **state)
{
    use_script("touch ran; exec sleep 600");
    struct attempt early = attempt_of("");
    attempt_stop(rig.handler, &early, STOP_GENTLY);
    assert_ends(run_attempt(early), VERDICT_STOPPED, "stopped");
    assert_int_equal(access("ran", F_OK), -1);
    for (int i = 0; i < 100; i++) {
        struct job job;
        job_start(&job, attempt_of(""), rig.runner);
        usleep(i * 10);
        attempt_stop(rig.handler, &job.attempt, STOP_NOW);
        assert_int_equal(job_finish(&job)->verdict, VERDICT_STOPPED);
    }
}

static int count_descriptors(void)
{
    int count = 0;
    DIR *folder = must(opendir("/proc/self/fd"));
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void many_threads_each_get_their_own_result(UNUSED void **state)
{
    struct job jobs[40];
    use_process(HANDLER_COMMAND, LIST("cat"));
    int descriptors = count_descriptors();
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        job_start(&jobs[i], attempt_of(text_of("task %zu", i)), NULL);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_ends(job_finish(&jobs[i]), VERDICT_SUCCEEDED, text_of("task %zu", i));
    assert_int_equal(count_descriptors(), descriptors);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_payload_goes_in_and_the_result_comes_out),
        RIG_TEST(the_payload_may_go_unread),
        RIG_TEST(the_exit_status_decides),
        RIG_TEST(the_environment_is_built_for_the_task),
        RIG_TEST(programs_are_found_from_the_handlers_folder_and_path),
        RIG_TEST(a_command_that_cannot_start_is_unavailable),
        RIG_TEST(a_result_past_the_limit_fails),
        RIG_TEST(a_background_process_does_not_hold_up_success),
        RIG_TEST(a_failure_takes_its_group_with_it),
        RIG_TEST(the_deadline_ends_it),
        RIG_TEST(a_timeout_that_passes_before_the_start_is_a_timeout),
        RIG_TEST(the_whole_group_gets_time_to_clean_up),
        RIG_TEST(sigkill_follows_after_kill_after),
        RIG_TEST(stop_now_cuts_the_grace_short),
        RIG_TEST(a_stop_is_never_missed),
        RIG_TEST(many_threads_each_get_their_own_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
