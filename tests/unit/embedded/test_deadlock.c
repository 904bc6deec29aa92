/* Tasks that wait for their own pool. */
#include "tests/unit/embedded/rig.h"

static int wait_for_other(struct probe *probe)
{
    probe->answer = executor_future_wait(probe->other->future, EXECUTOR_FOREVER);
    return 0;
}

static int call_other(struct probe *probe)
{
    return offer(probe->other) || wait_for_other(probe);
}

static struct probe *parent_of(struct probe *child)
{
    struct probe *parent = new_gated(call_other);
    parent->other = child;
    return parent;
}

static enum executor_code answer_of(struct probe *probe)
{
    open_gate(probe);
    assert_code(outcome_of(probe), OK);
    return probe->answer;
}

static void let_wait(struct probe *probe)
{
    uint64_t waiting = figures_now()->waiting_on_own;
    open_gate(probe);
    EVENTUALLY(figures_now()->waiting_on_own > waiting);
}

static void the_only_thread_cannot_wait_for_a_child(void **state UNUSED)
{
    open_alone("core=1");
    struct probe *child = new_probe(NULL);
    assert_code(answer_of(submit(parent_of(child))), DEADLOCK);
    assert_code(outcome_of(child), OK);
    assert_int_equal(figures_now()->deadlocks, 1);
    assert_int_equal(figures_now()->waiting_on_own, 0);
}

static void only_the_last_thread_to_wait_is_refused(void **state UNUSED)
{
    open_alone("core=2");
    struct probe *first = start(parent_of(new_probe(NULL)));
    struct probe *last = start(parent_of(new_probe(NULL)));
    let_wait(first);
    assert_code(answer_of(last), DEADLOCK);
    assert_code(answer_of(first), OK);
}

static void a_busy_thread_will_get_to_the_child(void **state UNUSED)
{
    open_alone("core=2");
    struct probe *busy = start(new_gated(NULL)), *parent = start(parent_of(new_probe(NULL)));
    let_wait(parent);
    open_gate(busy);
    assert_code(answer_of(parent), OK);
}

static void the_pool_grows_to_max_before_it_refuses(void **state UNUSED)
{
    open_alone("core=1 max=2");
    struct probe *child = parent_of(new_probe(NULL));
    open_gate(child);
    assert_code(answer_of(submit(parent_of(child))), OK);
    assert_code(child->answer, DEADLOCK);
}

static void a_cycle_is_refused_although_threads_are_free(void **state UNUSED)
{
    open_alone("core=4 prestart=true");
    struct probe *first = start(new_gated(wait_for_other));
    struct probe *second = start(new_gated(wait_for_other));
    struct probe *selfish = start(new_gated(wait_for_other));
    first->other = second;
    second->other = first;
    selfish->other = selfish;
    assert_code(answer_of(selfish), DEADLOCK);
    let_wait(first);
    assert_code(answer_of(second), DEADLOCK);
    assert_code(answer_of(first), OK);
}

static void lowering_max_can_turn_a_wait_into_a_deadlock(void **state UNUSED)
{
    open_alone("core=2");
    struct probe *busy = start(new_gated(NULL)), *parent = start(parent_of(new_probe(NULL)));
    let_wait(parent);
    pool_configure(rig.pool->inner, &(struct pool_settings){.max = 1, .queue = 1});
    open_gate(busy);
    assert_code(answer_of(parent), DEADLOCK);
}

static void wait_in_listener(void *context, enum executor_code outcome UNUSED)
{
    wait_for_other(context);
}

static void a_listener_cannot_wait_for_its_threads_next_task(void **state UNUSED)
{
    open_alone("core=1");
    struct probe *probe = start(new_gated(NULL));
    probe->other = submit(new_probe(NULL));
    executor_future_on_done(probe->future, wait_in_listener, probe);
    open_gate(probe);
    close_pool();
    assert_code(probe->answer, DEADLOCK);
}

static int close_own_pool(struct probe *probe)
{
    probe->answer = executor_pool_close(rig.pool);
    return executor_pool_await(rig.pool, EXECUTOR_FOREVER) != EXECUTOR_DEADLOCK;
}

static void a_task_cannot_close_its_own_pool(void **state UNUSED)
{
    open_alone("core=1 queue=0 reject=caller_runs");
    struct probe *on_thread = start(new_gated(close_own_pool));
    assert_code(answer_of(submit(new_probe(close_own_pool))), DEADLOCK);
    assert_code(answer_of(on_thread), DEADLOCK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_only_thread_cannot_wait_for_a_child),
        RIG_TEST(only_the_last_thread_to_wait_is_refused),
        RIG_TEST(a_busy_thread_will_get_to_the_child),
        RIG_TEST(the_pool_grows_to_max_before_it_refuses),
        RIG_TEST(a_cycle_is_refused_although_threads_are_free),
        RIG_TEST(lowering_max_can_turn_a_wait_into_a_deadlock),
        RIG_TEST(a_listener_cannot_wait_for_its_threads_next_task),
        RIG_TEST(a_task_cannot_close_its_own_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
