/* How a task ends, and what its future, its callbacks and the task itself see. */
#include "tests/unit/embedded/rig.h"

static int fail_with_text(struct probe *probe UNUSED)
{
    char text[] = "no such order: %s";
    return executor_fail(text);
}

static int fail_plainly(struct probe *probe UNUSED)
{
    return -1;
}

static void a_future_gives_the_outcome_and_the_reason(void **state UNUSED)
{
    open_alone("core=1");
    struct probe *first = submit(new_probe(NULL));
    assert_code(outcome_of(first), OK);
    assert_int_not_equal(first->thread, gettid());
    assert_code(outcome_of(submit(new_probe(fail_with_text))), FAILED);
    assert_string_equal(executor_last_error(), "no such order: %s");
    assert_code(outcome_of(submit(new_probe(fail_plainly))), FAILED);
    assert_int_equal(figures_now()->succeeded, 1);
    assert_int_equal(figures_now()->failed, 2);
    assert_int_equal(figures_now()->run_time.count, 3);
}

static void a_timed_wait_leaves_the_task_alone(void **state UNUSED)
{
    open_alone("core=1");
    struct probe *probe = start(new_gated(NULL));
    assert_code(executor_future_wait(probe->future, 0), TIMEOUT);
    assert_code(executor_future_wait(probe->future, 5), TIMEOUT);
    open_gate(probe);
    assert_code(outcome_of(probe), OK);
}

static void cancelling_a_queued_task_ends_it_at_once(void **state UNUSED)
{
    open_alone("core=1 queue=1");
    start(new_gated(NULL));
    struct probe *queued = submit(new_probe(NULL));
    assert_code(executor_future_cancel(queued->future), OK);
    assert_code(executor_future_wait(queued->future, 0), CANCELLED);
    assert_code(executor_future_cancel(queued->future), CONFLICT);
    assert_int_equal(queued->runs, 0);
    assert_int_equal(figures_now()->cancelled, 1);
    submit(new_probe(NULL));
}

static void a_cancelled_task_keeps_its_argument_until_it_returns(void **state UNUSED)
{
    open_alone("core=1");
    struct probe *probe = start(new_gated(until_told_to_stop));
    assert_code(executor_future_cancel(probe->future), OK);
    assert_code(executor_future_wait(probe->future, 0), TIMEOUT);
    assert_int_equal(probe->releases, 0);
    open_gate(probe);
    assert_code(outcome_of(probe), CANCELLED);
}

static void note_completion(void *context, enum executor_code outcome)
{
    struct probe *probe = context;
    bool complete = executor_future_wait(probe->future, 0) == outcome && probe->releases == 1;
    probe->answer += complete ? 1 : 100;
}

static void listeners_are_called_once_the_future_is_complete(void **state UNUSED)
{
    open_alone("core=1");
    struct probe *probe = start(new_gated(fail_plainly));
    assert_code(executor_future_on_done(probe->future, note_completion, probe), OK);
    assert_code(executor_future_on_done(probe->future, note_completion, probe), OK);
    assert_int_equal(probe->answer, 0);
    open_gate(probe);
    close_pool();
    assert_int_equal(probe->answer, 2);
    assert_code(executor_future_on_done(probe->future, note_completion, probe), OK);
    assert_int_equal(probe->answer, 3);
    assert_code(executor_future_cancel(probe->future), CONFLICT);
}

static void a_deadline_expires_a_task_in_the_queue(void **state UNUSED)
{
    open_alone("core=1");
    start(new_gated(NULL));
    struct probe *patient = new_probe(NULL), *hurried = new_probe(NULL);
    patient->job.deadline_ms = 3600000;
    hurried->job.deadline_ms = 5;
    submit(patient);
    assert_code(outcome_of(submit(hurried)), EXPIRED);
    assert_int_equal(hurried->runs, 0);
    assert_int_equal(figures_now()->expired, 1);
    assert_int_equal(status_now().queued, 1);
}

static void a_deadline_stops_a_running_task(void **state UNUSED)
{
    open_alone("core=1");
    struct probe *probe = new_probe(until_told_to_stop);
    probe->job.deadline_ms = 30;
    assert_code(outcome_of(submit(probe)), EXPIRED);
    assert_contains(executor_last_error(), "deadline");
}

static void queue_timeout_expires_each_waiting_task(void **state UNUSED)
{
    open_alone("core=1");
    struct probe *running = start(new_gated(NULL));
    /* Only now, or a thread that is slow to start would let the first task expire. */
    instance_configure(rig.pool, &(struct settings){.pool = rig.pool->settings,
                                                    .timeout_ns = NEVER,
                                                    .queue_timeout_ns = 20 * MILLISECOND});
    struct probe *first = submit(new_probe(NULL)), *second = submit(new_probe(NULL));
    assert_code(outcome_of(second), EXPIRED);
    assert_contains(executor_last_error(), "queue_timeout");
    assert_code(outcome_of(first), EXPIRED);
    open_gate(running);
    assert_code(outcome_of(running), OK);
}

static void timeout_fails_a_task_that_runs_too_long(void **state UNUSED)
{
    open_alone("core=1 timeout=5ms");
    assert_code(outcome_of(submit(new_probe(until_told_to_stop))), FAILED);
    assert_contains(executor_last_error(), "timeout");
}

static int note_budget(struct probe *probe)
{
    probe->answer = executor_budget_ms();
    return executor_should_stop();
}

static int64_t budget_with(int64_t deadline_ms)
{
    struct probe *probe = new_probe(note_budget);
    probe->job.deadline_ms = deadline_ms;
    assert_code(outcome_of(submit(probe)), OK);
    return probe->answer;
}

static void the_budget_is_the_nearer_of_deadline_and_timeout(void **state UNUSED)
{
    open_alone("core=1 timeout=1h");
    assert_in_range(budget_with(0), 3500000, 3600000);
    assert_in_range(budget_with(7200000), 3500000, 3600000);
    assert_in_range(budget_with(600000), 500000, 600000);
    close_pool();
    open_alone("core=1");
    assert_int_equal(budget_with(0), EXECUTOR_FOREVER);
    assert_int_equal(budget_with(EXECUTOR_FOREVER), EXECUTOR_FOREVER);
    assert_int_equal(executor_budget_ms(), EXECUTOR_FOREVER);
    assert_false(executor_should_stop());
}

static void bad_arguments_are_refused(void **state UNUSED)
{
    open_alone("core=1");
    struct probe *probe = new_probe(NULL);
    assert_code(executor_pool_submit(NULL, &probe->job, NULL), INVALID);
    assert_code(executor_pool_submit(rig.pool, NULL, NULL), INVALID);
    assert_code(executor_pool_submit(rig.pool, &(struct executor_job){0}, NULL), INVALID);
    probe->job.deadline_ms = -1;
    assert_code(offer(probe), INVALID);
    assert_code(executor_future_wait(NULL, 0), INVALID);
    assert_code(executor_future_cancel(NULL), INVALID);
    assert_code(executor_pool_await(rig.pool, -1), INVALID);
    executor_future *future = submit(new_probe(NULL))->future;
    assert_code(executor_future_wait(future, -1), INVALID);
    assert_code(executor_future_on_done(future, NULL, NULL), INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_future_gives_the_outcome_and_the_reason),
        RIG_TEST(a_timed_wait_leaves_the_task_alone),
        RIG_TEST(cancelling_a_queued_task_ends_it_at_once),
        RIG_TEST(a_cancelled_task_keeps_its_argument_until_it_returns),
        RIG_TEST(listeners_are_called_once_the_future_is_complete),
        RIG_TEST(a_deadline_expires_a_task_in_the_queue),
        RIG_TEST(a_deadline_stops_a_running_task),
        RIG_TEST(queue_timeout_expires_each_waiting_task),
        RIG_TEST(timeout_fails_a_task_that_runs_too_long),
        RIG_TEST(the_budget_is_the_nearer_of_deadline_and_timeout),
        RIG_TEST(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
