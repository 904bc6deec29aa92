/* Creation, the threads themselves, hooks and both shutdowns. */
#include "tests/unit/pool/rig.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static pthread_t thread_running(int id)
{
    EVENTUALLY(rig.jobs[id].stage == JOB_RUNNING);
    return rig.jobs[id].thread;
}

static void await_termination(void)
{
    assert_true(pool_await_termination(rig.pool, clock_now_ns() + PATIENCE_NS));
    EVENTUALLY(rig.terminations == 1);
    assert_int_equal(rig.stops_at_termination, rig.starts);
}

static void run_nothing(UNUSED void *context, UNUSED void *thread, UNUSED struct pool_task *task)
{
}

static void impossible_pools_are_refused(UNUSED void **state)
{
    struct pool *pool = NULL;
    struct pool_hooks hooks = {0};
    struct pool_settings settings = plain_settings();
    assert_int_equal(pool_create("x", &settings, &hooks, &pool), -EINVAL);
    hooks.run = run_nothing;
    settings.core = 2;
    assert_int_equal(pool_create("x", &settings, &hooks, &pool), -EINVAL);
    settings.core = settings.max = 0;
    assert_int_equal(pool_create("x", &settings, &hooks, &pool), -EINVAL);
    assert_null(pool);
    pool_destroy(pool);
}

static void threads_carry_the_first_15_bytes_of_the_name(UNUSED void **state)
{
    rig.settings = plain_settings();
    rig_open("thumbnails.for-the-shop");
    fill(1, 1);
    char name[16];
    assert_int_equal(pthread_getname_np(thread_running(1), name, sizeof name), 0);
    assert_string_equal(name, "thumbnails.for-");
}

static void signals_are_blocked_on_pool_threads_only(UNUSED void **state)
{
    OPEN(set->max = 1);
    fill(1, 1);
    /* Unblocked, this would end the process. */
    assert_int_equal(pthread_kill(thread_running(1), SIGUSR1), 0);
    finish(1);
    sigset_t own;
    pthread_sigmask(SIG_BLOCK, NULL, &own);
    assert_false(sigismember(&own, SIGUSR1));
}

static bool uses_no_cpu_for_a_while(clockid_t clock)
{
    int64_t before_ns = clock_read_ns(clock);
    usleep(50000);
    return clock_read_ns(clock) == before_ns;
}

static void an_idle_thread_uses_no_cpu(UNUSED void **state)
{
    OPEN(set->core = 0);
    fill(1, 1);
    clockid_t clock;
    assert_int_equal(pthread_getcpuclockid(thread_running(1), &clock), 0);
    finish(1);
    EVENTUALLY(uses_no_cpu_for_a_while(clock));
}

static void refresh_reaches_idle_threads_now_and_busy_ones_after_their_task(UNUSED void **state)
{
    OPEN(set->core = 2, set->max = 2, set->prestart = true);
    fill(1, 1);
    thread_running(1);
    EVENTUALLY(rig.starts == 2);
    pool_refresh(rig.pool);
    EVENTUALLY(rig.refreshes == 1);
    fill(2, 3);
    finish(1);
    EXPECT("threads=2 running=2,3 queued=-");
    assert_int_equal(rig.refreshes, 2);
    assert_int_equal(rig.jobs[2].refreshes_seen, 1);
    assert_int_equal(rig.jobs[3].refreshes_seen, 1);
}

static void drain_runs_the_queue_and_refuses_everything_new(UNUSED void **state)
{
    OPEN(set->queue = 2);
    fill(1, 3);
    pool_drain(rig.pool);
    for (enum pool_reject policy = POOL_ABORT; policy <= POOL_BLOCK; policy++) {
        CONFIGURE(set->reject = policy);
        assert_int_equal(submit(task(4)), POOL_CLOSED);
    }
    assert_int_equal(offer(stored(5), POOL_FORCE | POOL_PERMIT), POOL_CLOSED);
    assert_false(pool_await_termination(rig.pool, clock_now_ns() + MILLISECOND));
    assert_string_equal(run_order(), "1,2,3");
    await_termination();
}

static void stop_hands_back_the_queue_in_order_and_lets_running_tasks_end(UNUSED void **state)
{
    OPEN(set->order = POOL_LIFO);
    fill(1, 3);
    offer(urgent(4), 0);
    offer(stored(5), 0);
    pool_drain(rig.pool);
    assert_string_equal(ids_of(pool_stop(rig.pool)), "4,5,3,2");
    assert_null(pool_stop(rig.pool));
    assert_false(pool_await_termination(rig.pool, 0));
    assert_string_equal(run_order(), "1");
    await_termination();
}

static void shutdown_answers_blocked_submitters_at_once(UNUSED void **state)
{
    OPEN(set->queue = 1, set->reject = POOL_BLOCK);
    fill(1, 2);
    struct blocked_submit first, second;
    submit_blocked(&first, task(3));
    submit_blocked(&second, task(4));
    assert_string_equal(ids_of(pool_stop(rig.pool)), "2");
    assert_int_equal(answer_to(&first), POOL_CLOSED);
    assert_int_equal(answer_to(&second), POOL_CLOSED);
}

static void shutdown_ends_idle_threads_and_prestarts_no_more(UNUSED void **state)
{
    OPEN(set->core = 3, set->max = 3, set->prestart = true);
    pool_drain(rig.pool);
    await_termination();
    CONFIGURE(set->core = 2);
    assert_int_equal(pool_figures(rig.pool).threads, 0);
    assert_int_equal(rig.stops, 3);
}

static void a_pool_without_threads_terminates_inside_the_shutdown(UNUSED void **state)
{
    OPEN(set->max = 1);
    pool_drain(rig.pool);
    assert_int_equal(rig.terminations, 1);
}

static void a_gated_drain_lasts_until_the_owner_empties_the_queue(UNUSED void **state)
{
    OPEN(set->max = 1);
    pool_set_gate(rig.pool, true);
    fill(1, 2);
    pool_drain(rig.pool);
    assert_int_equal(id_of(pool_start_next(rig.pool, 1)), 1);
    finish(1);
    assert_false(pool_await_termination(rig.pool, clock_now_ns() + MILLISECOND));
    pool_remove(rig.pool, task(2));
    await_termination();
}

static void destroy_runs_what_a_closed_gate_held(UNUSED void **state)
{
    OPEN(set->max = 1);
    pool_set_gate(rig.pool, true);
    fill(1, 1);
    sem_post(&rig.jobs[1].release);
    pool_destroy(rig.pool);
    rig.pool = NULL;
    assert_int_equal(rig.jobs[1].stage, JOB_DONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(impossible_pools_are_refused),
        RIG_TEST(threads_carry_the_first_15_bytes_of_the_name),
        RIG_TEST(signals_are_blocked_on_pool_threads_only),
        RIG_TEST(an_idle_thread_uses_no_cpu),
        RIG_TEST(refresh_reaches_idle_threads_now_and_busy_ones_after_their_task),
        RIG_TEST(drain_runs_the_queue_and_refuses_everything_new),
        RIG_TEST(stop_hands_back_the_queue_in_order_and_lets_running_tasks_end),
        RIG_TEST(shutdown_answers_blocked_submitters_at_once),
        RIG_TEST(shutdown_ends_idle_threads_and_prestarts_no_more),
        RIG_TEST(a_pool_without_threads_terminates_inside_the_shutdown),
        RIG_TEST(a_gated_drain_lasts_until_the_owner_empties_the_queue),
        RIG_TEST(destroy_runs_what_a_closed_gate_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
