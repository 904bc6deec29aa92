/* Joining the daemon, its settings, reports, and life without it. */
#include "tests/unit/embedded/rig.h"

#include <dirent.h>
#include <sys/wait.h>

#include "common/cpus.h"

#define SMALL "$21\r\ncore=1\nmax=1\nqueue=5\n\r\n"
#define LARGE "$31\r\ncore=3\nmax=4\nnovelty=1\nqueue=7\n\r\n"

/* ThreadSanitizer cannot start a thread in the child of a process that had several. */
#ifdef __SANITIZE_THREAD__
#define CHILD_MAY_START_THREADS false
#else
#define CHILD_MAY_START_THREADS true
#endif

/* Waits for the script's end, and gives what it read. */
static const char *heard(void)
{
    pthread_join(rig.peer->thread, NULL);
    rig.peer->transcript.size -= rig.peer->transcript.size > 0;
    const char *text = buffer_string(&rig.peer->transcript);
    rig.peer->transcript.size = 0;
    return text;
}

static const struct figures *report_heard(void)
{
    static struct figures figures;
    const char *text = heard();
    assert_memory_equal(text, "REPORT ", 7);
    assert_true(figures_parse(slice_of(text + 7), &figures));
    return &figures;
}

static enum executor_code open_as(const char *type, const char *fallback)
{
    struct executor_pool_options options = rig_options();
    options.type = type;
    options.fallback = fallback;
    return executor_pool_open("search", &options, &rig.pool);
}

/* Leaves the first report unanswered. */
static void join_small(void)
{
    PLAY(rig.peer, ACCEPTS, ANSWERS(SMALL), READS);
    assert_code(open_as(NULL, NULL), OK);
    assert_contains(heard(), "\nREPORT threads 0\n");
}

static void expect_join(const struct executor_pool_options *options, const char *rest)
{
    char expected[128];
    snprintf(expected, sizeof expected, "JOIN search CPUS %u%s", cpus_usable(), rest);
    PLAY(rig.peer, ACCEPTS, READS, {TRICKLE, LARGE});
    assert_code(executor_pool_open("search", options, &rig.pool), OK);
    assert_string_equal(heard(), expected);
    assert_true(status_now().joined);
    assert_int_equal(status_now().max, 4);
    assert_int_equal(status_now().queue, 7);
    close_pool();
}

static void a_pool_starts_on_the_daemons_settings(void **state UNUSED)
{
    struct executor_pool_options options = rig_options();
    expect_join(&options, "");
    setenv("EXECUTORD_INSTANCE", "blue 1", 1);
    options.type = "io";
    options.fallback = "max=9";
    expect_join(&options, " TYPE io INSTANCE blue 1");
    options.instance = "green";
    expect_join(&options, " TYPE io INSTANCE green");
}

static void new_settings_apply_to_a_running_pool(void **state UNUSED)
{
    join_small();
    start(new_gated(NULL));
    struct probe *queued = submit(new_gated(NULL));
    PLAY(rig.peer, SENDS(LARGE), READS);
    assert_int_equal(report_heard()->threads, 2);
    EVENTUALLY(queued->runs);
    assert_int_equal(status_now().core, 3);
}

static void a_new_queue_timeout_reaches_queued_tasks(void **state UNUSED)
{
    join_small();
    start(new_gated(NULL));
    struct probe *queued = submit(new_probe(NULL));
    PLAY(rig.peer, SENDS("$24\r\nmax=1\nqueue_timeout=9ms\n\r\n"));
    assert_code(outcome_of(queued), EXPIRED);
    heard();
}

static void each_answer_brings_a_report_and_closing_a_last_one(void **state UNUSED)
{
    join_small();
    assert_code(outcome_of(submit(new_probe(NULL))), OK);
    struct probe *running = start(new_gated(NULL));
    submit(new_probe(NULL));
    PLAY(rig.peer, SENDS("+OK\r\n"), READS);
    const struct figures *figures = report_heard();
    assert_int_equal(figures->submitted, 3);
    assert_int_equal(figures->succeeded, 1);
    assert_int_equal(figures->active, 1);
    assert_int_equal(figures->queued, 1);
    assert_in_range(figures->oldest_wait_ns, 1, MINUTE);
    assert_int_equal(figures->queue_wait.count, 2);
    assert_int_equal(figures->busy_count, 1);
    assert_int_equal(figures->busy[0].id, running->thread);
    assert_in_range(figures->busy[0].run_ns, figures->oldest_wait_ns, MINUTE);

    open_gate(running);
    close_pool();
    PLAY(rig.peer, STAYS_SILENT);
    figures = report_heard();
    assert_int_equal(figures->succeeded, 3);
    assert_int_equal(figures->run_time.count, 3);
    assert_int_equal(figures->threads + figures->busy_count + figures->oldest_wait_ns, 0);
}

static void after_any_trouble_it_keeps_its_settings_and_rejoins(void **state UNUSED)
{
    const char *troubles[] = {"-SHUTDOWN stopping\r\n", "HTTP/1.1 400\r\n", "+OK\r\n+OK\r\n",
                              "$10\r\nmax=purple\r\n"};
    join_small();
    assert_code(outcome_of(submit(new_probe(NULL))), OK);
    for (size_t i = 0; i <= COUNT_OF(troubles); i++) {
        PLAY(rig.peer, i < COUNT_OF(troubles) ? SENDS(troubles[i]) : HANGS_UP,
             {i < COUNT_OF(troubles) ? AWAIT_HANG_UP : HANG_UP, NULL}, ACCEPTS, READS);
        assert_memory_equal(heard(), "JOIN search", 11);
        assert_false(status_now().joined);
        assert_int_equal(status_now().queue, 5);
        PLAY(rig.peer, SENDS(SMALL), READS);
        assert_int_equal(report_heard()->succeeded, 1);
        assert_true(status_now().joined);
    }
}

static void a_cold_start_uses_the_built_in_type_until_the_daemon_comes(void **state UNUSED)
{
    close(rig.peer->listener);
    unlink(rig.peer->path);
    assert_code(open_as("payments", NULL), NO_DAEMON);
    assert_contains(executor_last_error(), rig.peer->path);
    assert_contains(executor_last_error(), "give a built-in type or a fallback");
    assert_code(open_as("io", NULL), OK);
    assert_int_equal(status_now().max, 4 * cpus_usable());
    assert_code(outcome_of(submit(new_probe(NULL))), OK);

    rig.peer->listener = listen_at(rig.peer->path);
    PLAY(rig.peer, ACCEPTS, ANSWERS(LARGE), READS);
    assert_contains(heard(), "\nsucceeded 1\n");
    assert_int_equal(status_now().queue, 7);
}

static void a_slow_daemon_delays_opening_only_briefly(void **state UNUSED)
{
    struct executor_pool_options options = rig_options();
    options.join_timeout_ms = 5;
    options.fallback = "burst max=3";
    assert_code(executor_pool_open("search", &options, &rig.pool), OK);
    assert_int_equal(status_now().max, 3);
    PLAY(rig.peer, ACCEPTS, ANSWERS(LARGE), READS);
    heard();
    assert_int_equal(status_now().max, 4);
}

static enum executor_code open_against(const char *reply, const char *type, const char *fallback)
{
    unlink(rig.peer->path);
    close(rig.peer->listener);
    rig.peer->listener = listen_at(rig.peer->path);
    PLAY(rig.peer, ACCEPTS, ANSWERS(reply));
    enum executor_code code = open_as(type, fallback);
    heard();
    close_pool();
    return code;
}

static void a_refusal_is_an_error_unless_there_is_a_fallback(void **state UNUSED)
{
    assert_code(open_against("-NOTFOUND no such type\r\n", "io", NULL), NOTFOUND);
    assert_string_equal(executor_last_error(), "NOTFOUND no such type");
    assert_code(open_against("-DENIED not for you\r\n", "io", NULL), DENIED);
    assert_code(open_against("-ERR it is hosted\r\n", "io", NULL), ERR);
    assert_code(open_against("-DENIED not for you\r\n", NULL, "io"), OK);
    assert_code(open_against("-BUSY too many\r\n", "io", NULL), OK);
    assert_code(open_against("-SHUTDOWN stopping\r\n", "io", NULL), OK);
    assert_code(open_against("-SHUTDOWN stopping\r\n", NULL, NULL), SHUTDOWN);
    assert_code(open_against("+OK\r\n", NULL, NULL), PROTOCOL);
}

static void a_wrong_fallback_is_named_before_the_daemon_is_asked(void **state UNUSED)
{
    const char *cases[][2] = {{"payments", "\"payments\" is not key=value"},
                              {"io maxx=2", "did you mean max?"},
                              {"core=3 max=2", "core (3) is above max (2)"},
                              {"timeout=5", "timeout"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_code(open_as(NULL, cases[i][0]), INVALID);
        assert_contains(executor_last_error(), cases[i][1]);
    }
    assert_code(executor_pool_open("", NULL, &rig.pool), INVALID);
    assert_code(executor_pool_open("search", NULL, NULL), INVALID);
}

static int background_threads(void)
{
    int count = 0;
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        char path[300], name[32] = "";
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", entry->d_name);
        FILE *file = fopen(path, "re");
        if (!file)
            continue;
        count += fgets(name, sizeof name, file) && strcmp(name, "libexecutor\n") == 0;
        fclose(file);
    }
    if (threads)
        closedir(threads);
    return count;
}

static void pools_share_one_thread_which_leaves_with_the_last(void **state UNUSED)
{
    EVENTUALLY(background_threads() == 0);
    join_small();
    struct executor_pool_options options = rig_options();
    options.join_timeout_ms = 1;
    options.type = "cpu";
    executor_pool *second;
    assert_code(executor_pool_open("second", &options, &second), OK);
    PLAY(rig.peer, SENDS("+OK\r\n"), READS);
    heard();
    assert_int_equal(background_threads(), 1);
    close_pool();
    PLAY(rig.peer, ACCEPTS, ANSWERS(SMALL), READS);
    assert_contains(heard(), "JOIN second");
    assert_code(executor_pool_close(second), OK);
    EVENTUALLY(background_threads() == 0);
}

static bool inherited_pool_is_inert(struct probe *parents)
{
    return offer(new_probe(NULL)) == EXECUTOR_SHUTDOWN &&
           executor_future_wait(parents->future, EXECUTOR_FOREVER) == EXECUTOR_SHUTDOWN &&
           executor_future_cancel(parents->future) == EXECUTOR_SHUTDOWN &&
           link_watch(&rig.pool->link).fd < 0 && !executor_pool_close(rig.pool);
}

static bool new_pool_works(void)
{
    struct probe *probe = new_probe(NULL);
    return !open_as("cpu", NULL) && !offer(probe) &&
           !executor_future_wait(probe->future, EXECUTOR_FOREVER) && !executor_pool_close(rig.pool);
}

static void a_fork_leaves_the_pool_with_the_parent(void **state UNUSED)
{
    join_small();
    struct probe *running = start(new_gated(NULL));
    PLAY(rig.peer, SENDS("+OK\r\n"), READS);
    heard();
    unlink(rig.peer->path);
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        _exit(!inherited_pool_is_inert(running) || (CHILD_MAY_START_THREADS && !new_pool_works()));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    PLAY(rig.peer, SENDS("+OK\r\n"), READS);
    assert_int_equal(report_heard()->active, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_pool_starts_on_the_daemons_settings),
        RIG_TEST(new_settings_apply_to_a_running_pool),
        RIG_TEST(a_new_queue_timeout_reaches_queued_tasks),
        RIG_TEST(each_answer_brings_a_report_and_closing_a_last_one),
        RIG_TEST(after_any_trouble_it_keeps_its_settings_and_rejoins),
        RIG_TEST(a_cold_start_uses_the_built_in_type_until_the_daemon_comes),
        RIG_TEST(a_slow_daemon_delays_opening_only_briefly),
        RIG_TEST(a_refusal_is_an_error_unless_there_is_a_fallback),
        RIG_TEST(a_wrong_fallback_is_named_before_the_daemon_is_asked),
        RIG_TEST(pools_share_one_thread_which_leaves_with_the_last),
        RIG_TEST(a_fork_leaves_the_pool_with_the_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
