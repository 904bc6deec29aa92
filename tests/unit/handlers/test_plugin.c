#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/handlers/rig.h"

#define EXAMPLE "examples/plugin.so"
#define OBEDIENT "tests/unit/handlers/plugins/obedient.so"
#define CRASHED "the daemon crashed while this task ran alone in a plugin"
#define POISON 1
#define NEIGHBOURS 3 /* their ids follow POISON */

/* Overwrites the file in place, as cp does. */
static void deploy_part(const char *built, size_t size)
{
    int from = open(text_of("%s/%s", rig.build, built), O_RDONLY | O_CLOEXEC);
    int to = open("plugin.so", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_true(sendfile(to, from, NULL, size) > 0);
    close(from);
    close(to);
}

static void use_plugin(const char *built)
{
    deploy_part(built, GIB);
    rig.config.kind = HANDLER_PLUGIN;
    rig.config.plugin = text_of("%s/plugin.so", rig.folder);
    rig_apply();
}

static void the_example_works(UNUSED void **state)
{
    use_plugin(EXAMPLE);
    assert_ends(run("hello"), VERDICT_SUCCEEDED, "HELLO");
    assert_upper_cases_large_payload();
    assert_ends(run(""), VERDICT_SUCCEEDED, "");
}

static void each_thread_has_its_own_state(UNUSED void **state)
{
    struct job job;
    rig.config.env = LIST("KEY=value");
    use_plugin(OBEDIENT);
    const char *given = text_of("jobs %s /the/socket KEY=value 41 2 0", rig.folder);
    assert_ends(run("describe"), VERDICT_SUCCEEDED, text_of("%s 1", given));
    job_start(&job, attempt_of("describe"), NULL);
    assert_ends(job_finish(&job), VERDICT_SUCCEEDED, text_of("%s 1", given));
    assert_int_equal(access("stopped-after-1", F_OK), 0);
    assert_ends(run("describe"), VERDICT_SUCCEEDED, text_of("%s 2", given));
    handler_restart(rig.handler);
    runner_refresh(rig.runner);
    assert_int_equal(access("stopped-after-2", F_OK), 0);
}

static void the_return_value_decides(UNUSED void **state)
{
    rig.options.max_result = 10000;
    use_plugin(OBEDIENT);
    assert_ends(run("retry"), VERDICT_RETRY, "1 running");
    assert_ends(run("fail"), VERDICT_FAILED, "1 running");
    assert_mentions(run("flood"), VERDICT_FAILED, "larger than max_payload (10000 bytes)");
    assert_ends(run(""), VERDICT_SUCCEEDED, "1 running");
}

static void it_is_cut_off_only_if_it_asks(UNUSED void **state)
{
    struct job job;
    use_plugin(OBEDIENT);
    job_start(&job, attempt_of("wait"), NULL);
    await_file("entered-41");
    attempt_stop(rig.handler, &job.attempt, STOP_GENTLY);
    assert_ends(job_finish(&job), VERDICT_STOPPED, "stopped");
    assert_ends(run_within("wait", 200 * MILLISECOND), VERDICT_TIMED_OUT, "timed out");
    assert_ends(run_within("overrun", 300 * MILLISECOND), VERDICT_SUCCEEDED, "1 running");
}

static void a_plugin_that_cannot_start_is_unavailable_until_it_can(UNUSED void **state)
{
    use_plugin("tests/unit/handlers/plugins/future.so");
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "built for ABI version 2");
    use_plugin("tests/unit/handlers/plugins/nameless.so");
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "does not define executor_plugin");
    use_plugin("obj/examples/plugin/upper.o");
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "plugin.so: only ET_DYN");
    deploy_part(OBEDIENT, 5000);
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "not a complete shared object");
    unlink("plugin.so");
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "plugin.so: No such file");
    write_file("refuse", slice_of(""));
    use_plugin(OBEDIENT);
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "told to refuse");
    unlink("refuse");
    assert_ends(run(""), VERDICT_SUCCEEDED, "1 running");
}

static void a_redeployed_file_is_loaded_at_restart(UNUSED void **state)
{
    struct job old, new;
    use_plugin(OBEDIENT);
    job_start(&old, attempt_of("wait"), NULL);
    await_file("entered-41");
    use_plugin(EXAMPLE);
    job_start(&new, attempt_of("before"), NULL);
    assert_ends(job_finish(&new), VERDICT_SUCCEEDED, "2 running");
    handler_restart(rig.handler);
    assert_ends(run("after"), VERDICT_SUCCEEDED, "AFTER");
    write_file("go", slice_of(""));
    assert_ends(job_finish(&old), VERDICT_SUCCEEDED, "1 running");
}

static struct attempt durable(uint64_t id, const char *payload)
{
    struct attempt attempt = attempt_of(payload);
    attempt.task_id = id;
    attempt.durable = true;
    return attempt;
}

static void start_daemon(void)
{
    rig_start();
    use_plugin(OBEDIENT);
}

/* Lives one life of the daemon in a child, which the poison must end. */
static void crash_after(void (*prelude)(void))
{
    pid_t daemon = fork();
    if (daemon == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        start_daemon();
        prelude();
        run_attempt(durable(POISON, "crash"));
        _exit(1);
    }
    int status;
    assert_int_equal(waitpid(daemon, &status, 0), daemon);
    assert_true(WIFSIGNALED(status));
}

static void nothing(void)
{
}

static void start_neighbours(void)
{
    static struct job jobs[NEIGHBOURS];
    for (int i = 0; i < NEIGHBOURS; i++) {
        job_start(&jobs[i], durable(POISON + 1 + i, "wait"), NULL);
        await_file(text_of("entered-%d", POISON + 1 + i));
    }
}

static void take_the_charge(void)
{
    const struct attempt *attempt = run_attempt(durable(POISON, "crash"));
    if (attempt->verdict != VERDICT_RETRY)
        _exit(1);
    write_file("charge", blob_slice(attempt->output));
}

static void only_a_crash_alone_is_charged(UNUSED void **state)
{
    crash_after(start_neighbours);
    crash_after(nothing);
    for (int life = 0; life < 2; life++) {
        crash_after(take_the_charge);
        assert_string_equal(file_text("charge"), CRASHED);
        unlink("charge");
    }
    start_daemon();
    assert_ends(run_attempt(durable(POISON, "crash")), VERDICT_RETRY, CRASHED);

    struct job jobs[NEIGHBOURS + 3];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        job_start(&jobs[i], durable(POISON + 1 + i, "company"), NULL);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_mentions(job_finish(&jobs[i]), VERDICT_SUCCEEDED, i < NEIGHBOURS ? "1 running" : "");
}

/* Starts the poison's task with a harmless payload, and sees whether another can run beside it. */
static bool poison_gets_company_within(int64_t timeout_ns)
{
    struct job job;
    runner_refresh(rig.runner);
    unlink("go");
    unlink("entered-1");
    job_start(&job, durable(POISON, "wait"), NULL);
    await_file("entered-1");
    struct attempt other = attempt_of("");
    other.deadline_ns = clock_now_ns() + timeout_ns;
    bool joined = run_attempt(other)->verdict == VERDICT_SUCCEEDED;
    write_file("go", slice_of(""));
    assert_int_equal(job_finish(&job)->verdict, VERDICT_SUCCEEDED);
    return joined;
}

#define assert_poison_runs_alone() assert_false(poison_gets_company_within(400 * MILLISECOND))
/* Well before a turn alone would lapse. */
#define assert_poison_shares() assert_true(poison_gets_company_within(10 * SECOND))

static void a_suspect_that_finishes_is_cleared(UNUSED void **state)
{
    crash_after(nothing);
    start_daemon();
    assert_poison_runs_alone();
    assert_poison_shares();
    rig_stop();
    start_daemon();
    assert_poison_shares();
}

static void note_clean_stop(void)
{
    run_attempt(durable(99, ""));
    handlers_note_clean_stop(rig.handlers);
}

static void a_clean_stop_blames_nobody(UNUSED void **state)
{
    crash_after(note_clean_stop);
    start_daemon();
    assert_poison_shares();
    rig_stop();

    crash_after(nothing);
    crash_after(note_clean_stop);
    start_daemon();
    assert_poison_runs_alone();
}

static void marks_do_not_outlive_their_database_or_survive_damage(UNUSED void **state)
{
    crash_after(nothing);
    unlink("state/db");
    start_daemon();
    assert_poison_shares();
    rig_stop();

    write_file("state/db-marks", slice_of(text_of("%5000d", 1)));
    crash_after(nothing);
    start_daemon();
    assert_poison_runs_alone();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_example_works),
        RIG_TEST(each_thread_has_its_own_state),
        RIG_TEST(the_return_value_decides),
        RIG_TEST(it_is_cut_off_only_if_it_asks),
        RIG_TEST(a_plugin_that_cannot_start_is_unavailable_until_it_can),
        RIG_TEST(a_redeployed_file_is_loaded_at_restart),
        BARE_TEST(only_a_crash_alone_is_charged),
        BARE_TEST(a_suspect_that_finishes_is_cleared),
        BARE_TEST(a_clean_stop_blames_nobody),
        BARE_TEST(marks_do_not_outlive_their_database_or_survive_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
