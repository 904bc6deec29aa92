/* Forced, stored and urgent tasks, tasks outside the queue, and taking tasks back. */
#include "tests/unit/pool/rig.h"

static void a_forced_task_passes_capacity_and_keeps_its_place(UNUSED void **state)
{
    OPEN(set->max = 2, set->queue = 1);
    fill(1, 2);
    assert_int_equal(offer(task(3), POOL_FORCE), POOL_QUEUED);
    EXPECT("threads=2 running=1,2 queued=3");
    assert_int_equal(offer(task(4), POOL_FORCE), POOL_QUEUED);
    EXPECT("threads=2 running=1,2 queued=3,4");
    assert_int_equal(id_of(pool_evict_oldest(rig.pool)), 3);
}

static void stored_tasks_take_no_capacity_and_are_never_evicted(UNUSED void **state)
{
    OPEN(set->queue = 1, set->queue_bytes = 10, set->reject = POOL_DISCARD_OLDEST);
    assert_int_equal(submit(stored(1)), POOL_STARTED);
    for (int id = 2; id <= 3; id++) {
        stored(id);
        assert_int_equal(submit(sized(id, 100)), POOL_QUEUED);
    }
    assert_null(pool_evict_oldest(rig.pool));
    submit(sized(4, 7));
    assert_null(rig.evicted);
    submit(sized(5, 8));
    assert_string_equal(ids_of(rig.evicted), "4");

    struct pool_figures figures = pool_figures(rig.pool);
    assert_int_equal(figures.queued, 3);
    assert_int_equal(figures.queued_bytes, 208);
    assert_int_equal(figures.queued_stored, 2);
    assert_int_equal(figures.queued_stored_bytes, 200);
    assert_string_equal(run_order(), "1,2,3,5");
    figures = pool_figures(rig.pool);
    assert_int_equal(figures.queued_bytes + figures.queued_stored + figures.queued_stored_bytes, 0);
    assert_int_equal(figures.oldest_ready_ns, NEVER);
}

static void stored_tasks_share_one_order_with_the_rest(UNUSED void **state)
{
    OPEN(set->order = POOL_PRIORITY);
    fill(1, 1);
    stored(3);
    stored(5);
    submit(ranked(2, 0, 20));
    submit(ranked(3, 0, 30));
    submit(ranked(4, 1, 40));
    submit(ranked(5, 0, 10));
    assert_string_equal(run_order(), "1,4,5,2,3");
}

static void more_stored_tasks_than_the_capacity_grow_the_pool(UNUSED void **state)
{
    OPEN(set->max = 3, set->queue = 2);
    for (int id = 1; id <= 3; id++)
        offer(stored(id), 0);
    EXPECT("threads=1 running=1 queued=2,3");
    for (int id = 4; id <= 6; id++)
        offer(stored(id), 0);
    EXPECT("threads=3 running=1,2,3 queued=4,5,6");
}

static void urgent_tasks_go_first_in_arrival_order_and_are_never_evicted(UNUSED void **state)
{
    OPEN(set->queue = 2, set->order = POOL_LIFO);
    fill(1, 3);
    assert_int_equal(submit(urgent(4)), POOL_QUEUED);
    ranked(5, -9, 0);
    assert_int_equal(submit(urgent(5)), POOL_QUEUED);
    assert_int_equal(id_of(pool_first(rig.pool)), 4);
    assert_int_equal(id_of(pool_evict_oldest(rig.pool)), 2);
    assert_int_equal(id_of(pool_evict_oldest(rig.pool)), 3);
    assert_null(pool_evict_oldest(rig.pool));
    assert_int_equal(submit(task(6)), POOL_REJECTED);
    offer(task(6), POOL_FORCE);
    assert_string_equal(run_order(), "1,4,5,6");
}

static void last_stored_follows_the_order(UNUSED void **state)
{
    OPEN(set->order = POOL_FIFO);
    offer(stored(1), 0);
    fill(2, 2);
    assert_null(pool_last_stored(rig.pool));
    for (int id = 3; id <= 5; id++)
        offer(stored(id), 0);
    fill(6, 6);
    assert_int_equal(id_of(pool_last_stored(rig.pool)), 5);
    CONFIGURE(set->order = POOL_LIFO);
    assert_int_equal(id_of(pool_last_stored(rig.pool)), 3);
    pool_remove(rig.pool, task(3));
    assert_int_equal(id_of(pool_last_stored(rig.pool)), 4);
}

static void remove_takes_back_only_a_queued_task(UNUSED void **state)
{
    OPEN(set->queue = 3);
    fill(1, 4);
    assert_false(pool_remove(rig.pool, task(1)));
    assert_false(pool_remove(rig.pool, task(5)));
    assert_true(pool_remove(rig.pool, task(3)));
    assert_false(pool_remove(rig.pool, task(3)));
    assert_int_equal(submit(task(5)), POOL_QUEUED);
    assert_string_equal(run_order(), "1,2,4,5");
    assert_false(pool_remove(rig.pool, task(2)));
}

static void a_task_offered_again_returns_to_its_place_and_age(UNUSED void **state)
{
    OPEN(set->grow_after_ns = HOUR);
    fill(1, 1);
    for (int id = 2; id <= 4; id++)
        submit(ready_at(id, id));
    pool_remove(rig.pool, task(2));
    pool_remove(rig.pool, task(3));
    assert_int_equal(pool_figures(rig.pool).oldest_ready_ns, 4);
    fill(2, 3);
    assert_int_equal(pool_figures(rig.pool).oldest_ready_ns, 2);
    assert_string_equal(run_order(), "1,2,3,4");
}

static void reserved_tasks_take_capacity_but_cause_no_growth(UNUSED void **state)
{
    OPEN(set->max = 4, set->queue = 3);
    pool_set_outside(rig.pool, (struct pool_outside){.reserved = 3});
    assert_int_equal(submit(task(1)), POOL_STARTED);
    assert_int_equal(submit(task(2)), POOL_REJECTED);
    pool_set_outside(rig.pool, (struct pool_outside){.reserved = 2});
    assert_int_equal(submit(task(2)), POOL_QUEUED);
    pool_set_outside(rig.pool, (struct pool_outside){.reserved = 100});
    EXPECT("threads=1 running=1 queued=2");
}

static void reserved_bytes_count_and_releasing_them_unblocks(UNUSED void **state)
{
    OPEN(set->queue_bytes = 100, set->reject = POOL_BLOCK);
    fill(1, 1);
    pool_set_outside(rig.pool, (struct pool_outside){.reserved = 1, .reserved_bytes = 80});
    assert_int_equal(offer(sized(2, 20), 0), POOL_QUEUED);
    struct blocked_submit call;
    submit_blocked(&call, sized(3, 1));
    pool_set_outside(rig.pool, (struct pool_outside){0});
    assert_int_equal(answer_to(&call), POOL_QUEUED);
}

static void discard_oldest_cannot_free_reserved_capacity(UNUSED void **state)
{
    OPEN(set->queue = 2, set->reject = POOL_DISCARD_OLDEST);
    fill(1, 2);
    pool_set_outside(rig.pool, (struct pool_outside){.reserved = 2});
    assert_int_equal(submit(task(3)), POOL_DISCARDED);
    assert_null(rig.evicted);
    pool_set_outside(rig.pool, (struct pool_outside){.reserved = 1});
    assert_int_equal(submit(task(3)), POOL_QUEUED);
    assert_string_equal(ids_of(rig.evicted), "2");
}

static void eligible_tasks_grow_the_pool_but_take_no_capacity(UNUSED void **state)
{
    OPEN(set->max = 3, set->queue = 5);
    fill(1, 4);
    pool_set_outside(rig.pool, (struct pool_outside){.eligible = 2});
    EXPECT("threads=1 running=1 queued=2,3,4");
    pool_set_outside(rig.pool, (struct pool_outside){.eligible = 3});
    EXPECT("threads=2 running=1,2 queued=3,4");
    pool_set_outside(rig.pool, (struct pool_outside){.eligible = 1000});
    assert_int_equal(submit(task(5)), POOL_QUEUED);
    EXPECT("threads=3 running=1,2,3 queued=4,5");
}

static void eligible_tasks_start_no_thread_without_a_task_or_behind_the_gate(UNUSED void **state)
{
    OPEN(set->max = 3);
    pool_set_outside(rig.pool, (struct pool_outside){.eligible = 1000});
    EXPECT("threads=0 running=- queued=-");
    pool_set_gate(rig.pool, true);
    fill(1, 2);
    pool_set_outside(rig.pool, (struct pool_outside){.eligible = 2000});
    EXPECT("threads=0 running=- queued=1,2");
    pool_start_next(rig.pool, 1);
    pool_start_next(rig.pool, 1);
    EXPECT("threads=2 running=1,2 queued=-");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_forced_task_passes_capacity_and_keeps_its_place),
        RIG_TEST(stored_tasks_take_no_capacity_and_are_never_evicted),
        RIG_TEST(stored_tasks_share_one_order_with_the_rest),
        RIG_TEST(more_stored_tasks_than_the_capacity_grow_the_pool),
        RIG_TEST(urgent_tasks_go_first_in_arrival_order_and_are_never_evicted),
        RIG_TEST(last_stored_follows_the_order),
        RIG_TEST(remove_takes_back_only_a_queued_task),
        RIG_TEST(a_task_offered_again_returns_to_its_place_and_age),
        RIG_TEST(reserved_tasks_take_capacity_but_cause_no_growth),
        RIG_TEST(reserved_bytes_count_and_releasing_them_unblocks),
        RIG_TEST(discard_oldest_cannot_free_reserved_capacity),
        RIG_TEST(eligible_tasks_grow_the_pool_but_take_no_capacity),
        RIG_TEST(eligible_tasks_start_no_thread_without_a_task_or_behind_the_gate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
