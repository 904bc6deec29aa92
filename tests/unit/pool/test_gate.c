/* An owner that decides for itself what starts, and when. */
#include "tests/unit/pool/rig.h"

static void a_closed_gate_queues_without_threads_and_rejects_when_full(UNUSED void **state)
{
    OPEN(set->core = 2, set->max = 4, set->queue = 3, set->grow_after_ns = 0);
    pool_set_gate(rig.pool, true);
    fill(1, 3);
    assert_int_equal(submit(task(4)), POOL_REJECTED);
    assert_int_equal(offer(stored(5), 0), POOL_QUEUED);
    assert_int_equal(pool_tick(rig.pool, clock_now_ns()), NEVER);
    CONFIGURE(set->core = 3, set->grow_after_ns = POOL_GROW_ON_FULL_QUEUE);
    EXPECT("threads=0 running=- queued=1,2,3,5");
    pool_set_gate(rig.pool, false);
    EXPECT("threads=3 running=1,2,3 queued=5");
}

static void a_thread_takes_no_next_task_behind_a_closed_gate_and_may_time_out(UNUSED void **state)
{
    OPEN(set->core = 0);
    fill(1, 3);
    pool_set_gate(rig.pool, true);
    finish(1);
    EXPECT("threads=1 running=- queued=2,3");
    CONFIGURE(set->keep_alive_ns = MILLISECOND);
    EXPECT("threads=0 running=- queued=2,3");
    pool_set_gate(rig.pool, false);
    assert_string_equal(run_order(), "2,3");
}

static void discard_oldest_works_behind_a_closed_gate(UNUSED void **state)
{
    OPEN(set->queue = 1, set->reject = POOL_DISCARD_OLDEST);
    pool_set_gate(rig.pool, true);
    fill(1, 2);
    assert_string_equal(ids_of(rig.evicted), "1");
    EXPECT("threads=0 running=- queued=2");
}

static void opening_the_gate_admits_a_blocked_submitter(UNUSED void **state)
{
    OPEN(set->queue = 0, set->reject = POOL_BLOCK);
    pool_set_gate(rig.pool, true);
    struct blocked_submit call;
    submit_blocked(&call, task(1));
    pool_set_gate(rig.pool, false);
    assert_int_equal(answer_to(&call), POOL_STARTED);
}

static void a_permit_starts_a_task_only_if_nothing_is_queued(UNUSED void **state)
{
    OPEN(set->core = 4, set->max = 4);
    pool_set_gate(rig.pool, true);
    assert_int_equal(offer(task(1), POOL_PERMIT), POOL_STARTED);
    assert_int_equal(offer(stored(2), POOL_PERMIT), POOL_STARTED);
    assert_int_equal(offer(task(3), 0), POOL_QUEUED);
    assert_int_equal(offer(task(4), POOL_PERMIT), POOL_QUEUED);
    assert_int_equal(offer(stored(5), POOL_PERMIT), POOL_QUEUED);
    EXPECT("threads=2 running=1,2 queued=3,4,5");
}

static void a_permit_that_finds_no_thread_is_not_kept(UNUSED void **state)
{
    OPEN(set->max = 2);
    pool_set_gate(rig.pool, true);
    offer(task(1), POOL_PERMIT);
    assert_int_equal(offer(task(2), POOL_PERMIT), POOL_QUEUED);
    finish(1);
    EXPECT("threads=1 running=- queued=2");
}

static void permits_hand_off_up_to_max(UNUSED void **state)
{
    OPEN(set->max = 3, set->queue = 0);
    pool_set_gate(rig.pool, true);
    assert_int_equal(offer(task(1), 0), POOL_REJECTED);
    assert_int_equal(offer(task(1), POOL_PERMIT), POOL_STARTED);
    assert_int_equal(offer(task(2), POOL_PERMIT), POOL_STARTED);
    assert_int_equal(offer(stored(3), POOL_PERMIT), POOL_STARTED);
    assert_int_equal(offer(task(4), POOL_PERMIT), POOL_REJECTED);
    assert_int_equal(offer(task(4), POOL_PERMIT | POOL_FORCE), POOL_QUEUED);
    EXPECT("threads=3 running=1,2,3 queued=4");
}

static void start_next_starts_one_task_within_core(UNUSED void **state)
{
    OPEN(set->core = 2, set->max = 4);
    pool_set_gate(rig.pool, true);
    assert_null(pool_start_next(rig.pool, 1));
    fill(1, 4);
    assert_int_equal(id_of(pool_start_next(rig.pool, 1)), 1);
    EXPECT("threads=1 running=1 queued=2,3,4");
    assert_int_equal(id_of(pool_start_next(rig.pool, 1)), 2);
    assert_null(pool_start_next(rig.pool, 1));
    finish(1);
    assert_int_equal(id_of(pool_start_next(rig.pool, 1)), 3);
    EXPECT("threads=2 running=2,3 queued=4");
}

static void start_next_grows_while_the_queue_overflows(UNUSED void **state)
{
    OPEN(set->max = 4, set->queue = 1);
    pool_set_gate(rig.pool, true);
    for (int id = 1; id <= 3; id++)
        offer(stored(id), 0);
    assert_int_equal(id_of(pool_start_next(rig.pool, 1)), 1);
    assert_int_equal(id_of(pool_start_next(rig.pool, 1)), 2);
    assert_null(pool_start_next(rig.pool, 1));
    EXPECT("threads=2 running=1,2 queued=3");
}

static void start_next_grows_by_grow_after_and_a_tick_only_says_when(UNUSED void **state)
{
    OPEN(set->max = 2, set->grow_after_ns = 100);
    fill(1, 1);
    pool_set_gate(rig.pool, true);
    submit(ready_at(2, 1000));
    submit(ready_at(3, 1000));
    assert_int_equal(pool_tick(rig.pool, 1099), 1100);
    assert_null(pool_start_next(rig.pool, 1099));
    assert_int_equal(pool_tick(rig.pool, 1100), NEVER);
    EXPECT("threads=1 running=1 queued=2,3");
    assert_int_equal(id_of(pool_start_next(rig.pool, 1100)), 2);
    assert_null(pool_start_next(rig.pool, 9999));
}

static void start_now_goes_out_of_turn_up_to_max(UNUSED void **state)
{
    OPEN(set->max = 3);
    fill(1, 5);
    assert_int_equal(id_of(pool_start_now(rig.pool, task(4))), 4);
    pool_set_gate(rig.pool, true);
    assert_int_equal(id_of(pool_start_now(rig.pool, NULL)), 2);
    assert_null(pool_start_now(rig.pool, task(5)));
    EXPECT("threads=3 running=1,2,4 queued=3,5");
}

static void start_now_prefers_an_idle_thread(UNUSED void **state)
{
    OPEN(set->max = 3);
    fill(1, 2);
    pool_set_gate(rig.pool, true);
    finish(1);
    pool_start_now(rig.pool, task(2));
    EXPECT("threads=1 running=2 queued=-");
}

static void start_now_ignores_a_task_that_is_not_queued(UNUSED void **state)
{
    OPEN(set->max = 3);
    assert_null(pool_start_now(rig.pool, NULL));
    fill(1, 2);
    assert_null(pool_start_now(rig.pool, task(1)));
    assert_null(pool_start_now(rig.pool, task(3)));
    EXPECT("threads=1 running=1 queued=2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_closed_gate_queues_without_threads_and_rejects_when_full),
        RIG_TEST(a_thread_takes_no_next_task_behind_a_closed_gate_and_may_time_out),
        RIG_TEST(discard_oldest_works_behind_a_closed_gate),
        RIG_TEST(opening_the_gate_admits_a_blocked_submitter),
        RIG_TEST(a_permit_starts_a_task_only_if_nothing_is_queued),
        RIG_TEST(a_permit_that_finds_no_thread_is_not_kept),
        RIG_TEST(permits_hand_off_up_to_max),
        RIG_TEST(start_next_starts_one_task_within_core),
        RIG_TEST(start_next_grows_while_the_queue_overflows),
        RIG_TEST(start_next_grows_by_grow_after_and_a_tick_only_says_when),
        RIG_TEST(start_now_goes_out_of_turn_up_to_max),
        RIG_TEST(start_now_prefers_an_idle_thread),
        RIG_TEST(start_now_ignores_a_task_that_is_not_queued),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
