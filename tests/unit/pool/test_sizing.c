/* When threads come and go. */
#include "tests/unit/pool/rig.h"

#include "pool/rules.h"

static void grow_after_adds_a_thread_for_each_overdue_task(UNUSED void **state)
{
    OPEN(set->max = 4, set->grow_after_ns = 100);
    fill(1, 1);
    assert_int_equal(pool_tick(rig.pool, 1000), NEVER);
    submit(ready_at(2, 1000));
    submit(ready_at(3, 1000));
    submit(ready_at(4, 1050));
    submit(ready_at(5, 1050));
    assert_int_equal(pool_figures(rig.pool).oldest_ready_ns, 1000);
    assert_int_equal(pool_tick(rig.pool, 1099), 1100);
    EXPECT("threads=1 running=1 queued=2,3,4,5");
    assert_int_equal(pool_tick(rig.pool, 1100), 1150);
    EXPECT("threads=3 running=1,2,3 queued=4,5");
    assert_int_equal(pool_tick(rig.pool, 1150), NEVER);
    EXPECT("threads=4 running=1,2,3,4 queued=5");
}

static void grow_after_times_the_oldest_task_but_starts_the_head(UNUSED void **state)
{
    OPEN(set->max = 2, set->grow_after_ns = 100, set->order = POOL_LIFO);
    fill(1, 1);
    submit(ready_at(2, 1000));
    submit(ready_at(3, 1090));
    pool_tick(rig.pool, 1100);
    EXPECT("threads=2 running=1,3 queued=2");
}

static void grow_after_counts_from_the_submit_by_default(UNUSED void **state)
{
    OPEN(set->max = 2, set->grow_after_ns = HOUR);
    int64_t before_ns = clock_now_ns();
    fill(1, 2);
    int64_t after_ns = clock_now_ns();
    assert_in_range(pool_tick(rig.pool, after_ns), before_ns + HOUR, after_ns + HOUR);
}

static void grow_after_zero_grows_before_queueing_but_prefers_an_idle_thread(UNUSED void **state)
{
    OPEN(set->core = 0, set->max = 3, set->grow_after_ns = 0);
    fill(1, 2);
    finish(1);
    fill(3, 3);
    EXPECT("threads=2 running=2,3 queued=-");
    fill(4, 5);
    EXPECT("threads=3 running=2,3,4 queued=5");
}

static void waiting_alone_never_grows_a_pool_that_needs_a_full_queue(UNUSED void **state)
{
    OPEN(set->max = 2);
    fill(1, 2);
    assert_int_equal(pool_tick(rig.pool, NEVER - 1), NEVER);
    EXPECT("threads=1 running=1 queued=2");
    CONFIGURE(set->grow_after_ns = 0);
    EXPECT("threads=2 running=1,2 queued=-");
}

static void surplus_threads_leave_after_keep_alive(UNUSED void **state)
{
    OPEN(set->max = 3, set->queue = 0, set->keep_alive_ns = 20 * MILLISECOND);
    fill(1, 3);
    int64_t busy_ns = clock_now_ns();
    finish(1);
    EXPECT("threads=2 running=2,3 queued=-");
    assert_true(clock_now_ns() - busy_ns >= 20 * MILLISECOND);
    finish(2);
    finish(3);
    EXPECT("threads=1 running=- queued=-");
    assert_int_equal(pool_figures(rig.pool).largest, 3);
}

static void a_trickle_of_tasks_does_not_keep_surplus_threads_alive(UNUSED void **state)
{
    OPEN(set->max = 4, set->queue = 0, set->keep_alive_ns = 50 * MILLISECOND);
    fill(1, 4);
    for (int id = 1; id <= 4; id++)
        finish(id);
    int64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    while (pool_figures(rig.pool).threads > 2) {
        assert_true(pause_before(deadline_ns));
        rig.jobs[1].stage = JOB_ABSENT;
        fill(1, 1);
        finish(1);
    }
}

static void only_surplus_threads_have_a_time_to_leave(UNUSED void **state)
{
    OPEN(set->core = 2, set->max = 3, set->keep_alive_ns = 60);
    struct pool_state pool = {.threads = 2, .settings = rig.settings};
    assert_int_equal(pool_leaving_time(&pool, 1000), NEVER);
    pool.threads = 3;
    assert_int_equal(pool_leaving_time(&pool, 1000), 1060);
    pool.settings.keep_alive_ns = NEVER;
    assert_int_equal(pool_leaving_time(&pool, 1000), NEVER);
    pool.threads = 4;
    assert_int_equal(pool_leaving_time(&pool, 1000), 1000);
}

static void a_shorter_keep_alive_reaches_threads_already_idle(UNUSED void **state)
{
    OPEN(set->core = 3, set->max = 3, set->prestart = true);
    CONFIGURE(set->core = 1);
    EXPECT("threads=3 running=- queued=-");
    CONFIGURE(set->keep_alive_ns = MILLISECOND);
    EXPECT("threads=1 running=- queued=-");
}

static void core_timeout_empties_the_pool_and_a_task_revives_it(UNUSED void **state)
{
    OPEN(set->core = 2, set->max = 2, set->prestart = true, set->keep_alive_ns = MILLISECOND);
    CONFIGURE(set->core_timeout = true);
    EXPECT("threads=0 running=- queued=-");
    fill(1, 1);
    EXPECT("threads=1 running=1 queued=-");
}

static void prestart_follows_core(UNUSED void **state)
{
    OPEN(set->core = 2, set->max = 8, set->prestart = true);
    assert_int_equal(pool_figures(rig.pool).threads, 2);
    CONFIGURE(set->core = 4);
    assert_int_equal(pool_figures(rig.pool).threads, 4);
    fill(1, 1);
    EXPECT("threads=4 running=1 queued=-");
}

static void raising_core_starts_threads_for_queued_tasks_only(UNUSED void **state)
{
    OPEN(set->max = 8);
    fill(1, 3);
    CONFIGURE(set->core = 8);
    EXPECT("threads=3 running=1,2,3 queued=-");
}

static void
lowering_max_retires_idle_threads_now_and_busy_ones_after_their_task(UNUSED void **state)
{
    OPEN(set->core = 4, set->max = 4, set->prestart = true);
    fill(1, 2);
    CONFIGURE(set->core = 1, set->max = 1);
    assert_int_equal(submit(task(3)), POOL_QUEUED);
    EXPECT("threads=2 running=1,2 queued=3");
    finish(1);
    EXPECT("threads=1 running=2 queued=3");
    assert_string_equal(run_order(), "2,3");
}

static void a_thread_that_cannot_be_created_is_a_rejection(UNUSED void **state)
{
    OPEN(set->max = 2, set->queue = 1);
    refuse_threads(true);
    assert_int_equal(submit(task(1)), POOL_REJECTED);
    EXPECT("threads=0 running=- queued=-");
    refuse_threads(false);
    fill(1, 1);
    refuse_threads(true);
    assert_int_equal(submit(task(2)), POOL_QUEUED);
    assert_int_equal(submit(task(3)), POOL_REJECTED);
    assert_string_equal(run_order(), "1,2");
}

static void the_policy_applies_when_no_thread_can_be_created(UNUSED void **state)
{
    OPEN(set->queue = 1, set->reject = POOL_CALLER_RUNS);
    refuse_threads(true);
    assert_int_equal(submit(task(1)), POOL_RUN_IN_CALLER);
    assert_int_equal(offer(task(1), POOL_FORCE), POOL_QUEUED);
    CONFIGURE(set->reject = POOL_DISCARD_OLDEST);
    assert_int_equal(submit(task(2)), POOL_DISCARDED);
    EXPECT("threads=0 running=- queued=1");
}

static void a_tick_retries_the_thread_for_a_stored_task(UNUSED void **state)
{
    refuse_threads(true);
    OPEN(set->prestart = true);
    assert_int_equal(offer(stored(1), 0), POOL_QUEUED);
    int64_t retry_ns = pool_tick(rig.pool, SECOND);
    assert_in_range(retry_ns, SECOND + 1, 2 * SECOND);
    refuse_threads(false);
    assert_int_equal(pool_tick(rig.pool, retry_ns), NEVER);
    EXPECT("threads=1 running=1 queued=-");
}

static void a_closed_gate_asks_for_a_tick_after_a_failed_start(UNUSED void **state)
{
    OPEN(set->max = 1);
    pool_set_gate(rig.pool, true);
    refuse_threads(true);
    assert_int_equal(offer(stored(1), POOL_PERMIT), POOL_QUEUED);
    assert_null(pool_start_next(rig.pool, SECOND));
    assert_null(pool_start_now(rig.pool, NULL));
    assert_in_range(pool_tick(rig.pool, SECOND), SECOND + 1, 2 * SECOND);
    refuse_threads(false);
    assert_int_equal(id_of(pool_start_next(rig.pool, 2 * SECOND)), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(grow_after_adds_a_thread_for_each_overdue_task),
        RIG_TEST(grow_after_times_the_oldest_task_but_starts_the_head),
        RIG_TEST(grow_after_counts_from_the_submit_by_default),
        RIG_TEST(grow_after_zero_grows_before_queueing_but_prefers_an_idle_thread),
        RIG_TEST(waiting_alone_never_grows_a_pool_that_needs_a_full_queue),
        RIG_TEST(surplus_threads_leave_after_keep_alive),
        RIG_TEST(a_trickle_of_tasks_does_not_keep_surplus_threads_alive),
        RIG_TEST(only_surplus_threads_have_a_time_to_leave),
        RIG_TEST(a_shorter_keep_alive_reaches_threads_already_idle),
        RIG_TEST(core_timeout_empties_the_pool_and_a_task_revives_it),
        RIG_TEST(prestart_follows_core),
        RIG_TEST(raising_core_starts_threads_for_queued_tasks_only),
        RIG_TEST(lowering_max_retires_idle_threads_now_and_busy_ones_after_their_task),
        RIG_TEST(a_thread_that_cannot_be_created_is_a_rejection),
        RIG_TEST(the_policy_applies_when_no_thread_can_be_created),
        RIG_TEST(a_tick_retries_the_thread_for_a_stored_task),
        RIG_TEST(a_closed_gate_asks_for_a_tick_after_a_failed_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
