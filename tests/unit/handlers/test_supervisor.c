#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/handlers/rig.h"

/* Leaves one process in its group, one in another session and one orphaned there. */
#define SCATTER                                                                                    \
    "trap '' TERM HUP; sleep 600 & echo $! >grouped; "                                             \
    "setsid sh -c 'echo $$ >apart; exec sleep 600' & "                                             \
    "(setsid sh -c 'echo $$ >orphan; exec sleep 600' &); echo $$ >leader; wait"

static const char *const scattered[] = {"leader", "grouped", "apart", "orphan"};

static void await_scattered(void)
{
    for (size_t i = 0; i < COUNT_OF(scattered); i++)
        assert_true(is_alive(await_pid(scattered[i])));
}

static void assert_scattered_are_dead(void)
{
    for (size_t i = 0; i < COUNT_OF(scattered); i++)
        assert_false(is_alive(await_pid(scattered[i])));
}

/* A daemon that holds a POSIX lock on its database, as SQLite does, and is running SCATTER. */
static pid_t fork_daemon(void)
{
    pid_t daemon = fork();
    if (daemon == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        rig_start();
        fcntl(open("state/db", O_RDONLY), F_SETLK, &(struct flock){.l_type = F_RDLCK});
        write_file("guard", slice_of(text_of("%d\n", supervisor_pid(rig.supervisor))));
        use_process(HANDLER_COMMAND, SHELL(SCATTER));
        run("");
        _exit(1);
    }
    await_scattered();
    return daemon;
}

static void kill_daemon(pid_t daemon)
{
    kill(daemon, SIGKILL);
    assert_int_equal(waitpid(daemon, NULL, 0), daemon);
}

static void the_supervisor_is_a_named_child_in_its_own_session(UNUSED void **state)
{
    pid_t guard = supervisor_pid(rig.supervisor);
    assert_string_equal(file_text(text_of("/proc/%d/comm", guard)), "executor-guard\n");
    assert_int_equal(getsid(guard), guard);
    assert_int_equal(waitpid(guard, NULL, WNOHANG), 0);

    kill(guard, SIGTERM);
    kill(guard, SIGINT);
    use_process(HANDLER_COMMAND, SHELL("set -- $(cat /proc/$$/stat); echo $4 $(($5 - $$)) $6"));
    assert_ends(run(""), VERDICT_SUCCEEDED, text_of("%d 0 %d\n", guard, guard));
}

static void nothing_survives_the_daemons_sigkill(UNUSED void **state)
{
    kill_daemon(fork_daemon());
    for (size_t i = 0; i < COUNT_OF(scattered); i++)
        await_death(await_pid(scattered[i]));
}

static void the_next_daemon_waits_until_the_old_handlers_are_dead(UNUSED void **state)
{
    pid_t daemon = fork_daemon(), guard = await_pid("guard");
    kill(guard, SIGSTOP);
    await_text(text_of("/proc/%d/stat", guard), ") T ");
    kill_daemon(daemon);
    capture_log();
    pid_t waker = fork();
    if (waker == 0) {
        await_text("log", "waiting for the previous daemon's handlers");
        kill(guard, SIGCONT);
        execlp("true", "true", NULL);
    }
    rig_start();
    assert_scattered_are_dead();
    assert_int_equal(waitpid(waker, NULL, 0), waker);
}

static void assert_start_fails(const char *database, const char *part)
{
    struct buffer error = {0};
    assert_null(supervisor_start(database, &error));
    if (!strstr(buffer_string(&error), part))
        fail_msg("%s: %s", database, buffer_string(&error));
    buffer_free(&error);
}

static void a_second_daemon_is_refused_by_any_path(UNUSED void **state)
{
    assert_int_equal(mkdir("links", 0700), 0);
    assert_int_equal(symlink("../state/db", "links/relative"), 0);
    assert_int_equal(symlink(text_of("%s/links/relative", rig.folder), "chain"), 0);
    assert_int_equal(symlink("state", "folder"), 0);
    pid_t daemon = fork_daemon();
    const char *refusal = text_of("in use by another executord (pid %d)", daemon);
    assert_start_fails("chain", refusal);
    assert_start_fails("links/../folder/db", refusal);
    assert_int_equal(link("state/db", "hard"), 0);
    assert_start_fails("hard", refusal);
    assert_int_equal(unlink("state/db"), 0);
    assert_start_fails("links/relative", refusal);
    assert_true(is_alive(await_pid("leader")));
    kill_daemon(daemon);
    rig_start();
}

static void a_folder_that_cannot_be_made_is_named(UNUSED void **state)
{
    write_file("file", slice_of(""));
    assert_start_fails("file/below/db", "cannot create the folder file/below: Not a directory");
}

static void kill_all_ends_everything_and_nothing_more_starts(UNUSED void **state)
{
    struct job job;
    use_process(HANDLER_COMMAND, SHELL(SCATTER));
    job_start(&job, attempt_of(""), NULL);
    await_scattered();
    supervisor_kill_all(rig.supervisor);
    assert_scattered_are_dead();
    assert_mentions(job_finish(&job), VERDICT_UNAVAILABLE, "supervisor");
    assert_mentions(run(""), VERDICT_UNAVAILABLE, "supervisor");
}

static void the_daemon_cleans_up_after_a_dead_supervisor(UNUSED void **state)
{
    pid_t bystander = fork();
    if (bystander == 0)
        execlp("sleep", "sleep", "600", NULL);
    struct job job;
    use_process(HANDLER_COMMAND, SHELL(SCATTER));
    job_start(&job, attempt_of(""), NULL);
    await_scattered();
    struct pollfd death = {.fd = supervisor_death_fd(rig.supervisor), .events = POLLIN};
    assert_int_equal(poll(&death, 1, 0), 0);
    kill(supervisor_pid(rig.supervisor), SIGKILL);
    assert_int_equal(poll(&death, 1, PATIENCE / MILLISECOND), 1);
    assert_mentions(job_finish(&job), VERDICT_UNAVAILABLE, "supervisor");
    supervisor_kill_all(rig.supervisor);
    assert_scattered_are_dead();
    assert_int_equal(waitpid(bystander, NULL, WNOHANG), 0);
    kill_daemon(bystander);
}

static void handlers_inherit_no_signal_state_descriptor_or_raised_limit(UNUSED void **state)
{
    struct rlimit limit;
    sigset_t blocked, previous;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, limit.rlim_max});
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_BLOCK, &blocked, &previous);
    int low = open("/dev/null", O_RDONLY), high = fcntl(low, F_DUPFD, 150);
    rig_start();
    setrlimit(RLIMIT_NOFILE, &limit);
    sigprocmask(SIG_SETMASK, &previous, NULL);
    close(low);
    close(high);

    use_process(HANDLER_COMMAND, SHELL("ulimit -n; ls /proc/$$/fd; true"));
    assert_ends(run(""), VERDICT_SUCCEEDED, "200\n0\n1\n2\n");
    /* The last seven digits are signals 1 to 28; glibc keeps some higher ones to itself. */
    use_process(HANDLER_COMMAND,
                LIST("grep", "-cE", "^Sig(Blk|Ign):.*0000000$", "/proc/self/status"));
    assert_ends(run(""), VERDICT_SUCCEEDED, "2\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_supervisor_is_a_named_child_in_its_own_session),
        BARE_TEST(nothing_survives_the_daemons_sigkill),
        BARE_TEST(the_next_daemon_waits_until_the_old_handlers_are_dead),
        BARE_TEST(a_second_daemon_is_refused_by_any_path),
        BARE_TEST(a_folder_that_cannot_be_made_is_named),
        RIG_TEST(kill_all_ends_everything_and_nothing_more_starts),
        RIG_TEST(the_daemon_cleans_up_after_a_dead_supervisor),
        BARE_TEST(handlers_inherit_no_signal_state_descriptor_or_raised_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
