/* Queue orders, capacity and the rejection policies. */
#include "tests/unit/pool/rig.h"

static void fifo_runs_in_arrival_order(UNUSED void **state)
{
    OPEN(set->order = POOL_FIFO);
    fill(1, 5);
    assert_string_equal(run_order(), "1,2,3,4,5");
}

static void lifo_runs_the_newest_first(UNUSED void **state)
{
    OPEN(set->order = POOL_LIFO);
    fill(1, 5);
    assert_string_equal(run_order(), "1,5,4,3,2");
}

static void priority_runs_higher_first_and_equals_in_arrival_order(UNUSED void **state)
{
    OPEN(set->order = POOL_PRIORITY);
    const int32_t priorities[] = {0, 0, 5, INT32_MIN, 5, INT32_MAX, 0, -1};
    for (int id = 1; id <= (int)COUNT_OF(priorities); id++)
        submit(ranked(id, priorities[id - 1], 0));
    assert_string_equal(run_order(), "1,6,3,5,2,7,8,4");
}

static void a_given_sequence_sets_the_place_and_later_arrivals_follow_it(UNUSED void **state)
{
    OPEN(set->order = POOL_FIFO);
    fill(1, 1);
    submit(ranked(2, 0, 300));
    submit(ranked(3, 0, 100));
    submit(ranked(4, 0, 200));
    fill(5, 5);
    assert_string_equal(run_order(), "1,3,4,2,5");
}

static void a_new_order_applies_to_tasks_already_queued(UNUSED void **state)
{
    OPEN(set->order = POOL_FIFO);
    fill(1, 5);
    CONFIGURE(set->order = POOL_LIFO);
    finish(1);
    CONFIGURE(set->order = POOL_FIFO);
    assert_string_equal(run_order(), "5,2,3,4");
}

static void capacity_changes_live_and_drops_nothing(UNUSED void **state)
{
    OPEN(set->queue = 3);
    fill(1, 4);
    CONFIGURE(set->queue = 1);
    finish(1);
    finish(2);
    assert_int_equal(submit(task(5)), POOL_REJECTED);
    CONFIGURE(set->queue = 2);
    assert_int_equal(submit(task(5)), POOL_QUEUED);
    assert_string_equal(run_order(), "3,4,5");
}

static void bytes_fill_the_queue_and_grow_the_pool(UNUSED void **state)
{
    OPEN(set->max = 2, set->queue_bytes = 100);
    assert_int_equal(submit(sized(1, 100)), POOL_STARTED);
    assert_int_equal(submit(sized(2, 60)), POOL_QUEUED);
    assert_int_equal(submit(sized(3, 41)), POOL_STARTED);
    assert_int_equal(submit(sized(4, 41)), POOL_REJECTED);
    assert_int_equal(submit(sized(4, SIZE_MAX)), POOL_REJECTED);
    assert_int_equal(submit(sized(4, 40)), POOL_QUEUED);
    assert_int_equal(pool_figures(rig.pool).queued_bytes, 100);
}

static void a_task_larger_than_the_queue_fits_an_empty_one(UNUSED void **state)
{
    OPEN(set->max = 2, set->queue_bytes = 100);
    fill(1, 1);
    assert_int_equal(submit(sized(2, 500)), POOL_QUEUED);
    EXPECT("threads=1 running=1 queued=2");
    CONFIGURE(set->max = 1);
    assert_int_equal(submit(sized(3, 1)), POOL_REJECTED);
}

static void a_refused_task_is_left_untouched_under_every_policy(UNUSED void **state)
{
    const enum pool_admission answers[] = {
        [POOL_ABORT] = POOL_REJECTED,    [POOL_CALLER_RUNS] = POOL_RUN_IN_CALLER,
        [POOL_DISCARD] = POOL_DISCARDED, [POOL_DISCARD_OLDEST] = POOL_DISCARDED,
        [POOL_BLOCK] = POOL_REJECTED,
    };
    OPEN(set->queue = 0, set->block_timeout_ns = MILLISECOND, set->grow_after_ns = SECOND);
    fill(1, 1);
    for (size_t policy = 0; policy < COUNT_OF(answers); policy++) {
        CONFIGURE(set->reject = policy);
        assert_int_equal(submit(task(2)), answers[policy]);
        assert_int_equal(offer(task(2), 0), POOL_REJECTED);
        assert_null(rig.evicted);
        assert_memory_equal(task(2), task(3), sizeof(struct pool_task));
    }
    assert_string_equal(run_order(), "1");
}

static void discard_oldest_goes_by_age_whatever_the_order(UNUSED void **state)
{
    OPEN(set->queue = 2, set->order = POOL_LIFO, set->reject = POOL_DISCARD_OLDEST);
    fill(1, 4);
    assert_string_equal(ids_of(rig.evicted), "2");
    CONFIGURE(set->order = POOL_PRIORITY);
    submit(ranked(5, 9, 0));
    assert_string_equal(ids_of(rig.evicted), "3");
    assert_string_equal(run_order(), "1,5,4");
}

static void discard_oldest_evicts_just_enough_bytes(UNUSED void **state)
{
    OPEN(set->queue_bytes = 100, set->reject = POOL_DISCARD_OLDEST);
    for (int id = 1; id <= 4; id++)
        submit(sized(id, 30));
    assert_int_equal(submit(sized(5, 70)), POOL_QUEUED);
    assert_string_equal(ids_of(rig.evicted), "2,3");
    assert_string_equal(run_order(), "1,4,5");
}

static void discard_oldest_evicts_nothing_in_vain(UNUSED void **state)
{
    OPEN(set->queue_bytes = 100, set->reject = POOL_DISCARD_OLDEST);
    fill(1, 2);
    urgent(3);
    submit(sized(3, 60));
    assert_int_equal(submit(sized(4, 50)), POOL_DISCARDED);
    assert_null(rig.evicted);
    assert_string_equal(run_order(), "1,3,2");
}

static void blocked_submitters_get_room_in_turn(UNUSED void **state)
{
    OPEN(set->queue = 1, set->reject = POOL_BLOCK);
    fill(1, 2);
    struct blocked_submit first, second;
    submit_blocked(&first, task(3));
    submit_blocked(&second, task(4));
    finish(1);
    assert_int_equal(pool_submit(rig.pool, task(5), false, &rig.evicted), POOL_REJECTED);
    assert_int_equal(answer_to(&first), POOL_QUEUED);
    assert_true(pool_remove(rig.pool, task(3)));
    assert_int_equal(answer_to(&second), POOL_QUEUED);
    assert_string_equal(run_order(), "2,4");
}

static void a_blocked_hand_off_takes_a_thread_that_ends_or_is_allowed(UNUSED void **state)
{
    OPEN(set->queue = 0, set->reject = POOL_BLOCK);
    fill(1, 1);
    struct blocked_submit first, second;
    submit_blocked(&first, task(2));
    submit_blocked(&second, task(3));
    finish(1);
    assert_int_equal(answer_to(&first), POOL_STARTED);
    CONFIGURE(set->max = 2);
    assert_int_equal(answer_to(&second), POOL_STARTED);
    EXPECT("threads=2 running=2,3 queued=-");
}

static void a_large_blocked_task_does_not_hold_up_one_that_fits(UNUSED void **state)
{
    OPEN(set->queue_bytes = 100, set->reject = POOL_BLOCK);
    for (int id = 1; id <= 3; id++)
        submit(sized(id, 50));
    struct blocked_submit large, small;
    submit_blocked(&large, sized(4, 90));
    submit_blocked(&small, sized(5, 10));
    finish(1);
    assert_int_equal(answer_to(&small), POOL_QUEUED);
    finish(2);
    assert_int_equal(answer_to(&large), POOL_QUEUED);
    assert_string_equal(run_order(), "3,5,4");
}

static void block_gives_up_no_sooner_than_its_timeout(UNUSED void **state)
{
    OPEN(set->queue = 0, set->reject = POOL_BLOCK, set->block_timeout_ns = 20 * MILLISECOND);
    fill(1, 1);
    int64_t began_ns = clock_now_ns();
    assert_int_equal(submit(task(2)), POOL_REJECTED);
    assert_true(clock_now_ns() - began_ns >= 20 * MILLISECOND);
    assert_string_equal(run_order(), "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(fifo_runs_in_arrival_order),
        RIG_TEST(lifo_runs_the_newest_first),
        RIG_TEST(priority_runs_higher_first_and_equals_in_arrival_order),
        RIG_TEST(a_given_sequence_sets_the_place_and_later_arrivals_follow_it),
        RIG_TEST(a_new_order_applies_to_tasks_already_queued),
        RIG_TEST(capacity_changes_live_and_drops_nothing),
        RIG_TEST(bytes_fill_the_queue_and_grow_the_pool),
        RIG_TEST(a_task_larger_than_the_queue_fits_an_empty_one),
        RIG_TEST(a_refused_task_is_left_untouched_under_every_policy),
        RIG_TEST(discard_oldest_goes_by_age_whatever_the_order),
        RIG_TEST(discard_oldest_evicts_just_enough_bytes),
        RIG_TEST(discard_oldest_evicts_nothing_in_vain),
        RIG_TEST(blocked_submitters_get_room_in_turn),
        RIG_TEST(a_blocked_hand_off_takes_a_thread_that_ends_or_is_allowed),
        RIG_TEST(a_large_blocked_task_does_not_hold_up_one_that_fits),
        RIG_TEST(block_gives_up_no_sooner_than_its_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
