/* Full pools, order, growth and the two shutdowns. */
#include "tests/unit/embedded/rig.h"

#include "pool/internal.h"

static struct probe *running, *queued;

static void fill(const char *settings)
{
    char text[128];
    snprintf(text, sizeof text, "core=1 queue=1 %s", settings);
    open_alone(text);
    running = start(new_gated(NULL));
    queued = submit(new_probe(NULL));
}

static void abort_leaves_the_argument_with_the_caller(void **state UNUSED)
{
    fill("reject=abort");
    struct probe *extra = new_probe(NULL);
    extra->job.deadline_ms = 1000;
    assert_code(offer(extra), BUSY);
    assert_null(extra->future);
    assert_int_equal(rig.rejections[EXECUTOR_BUSY], 1);
    assert_ptr_equal(rig.last_rejected, extra);
    assert_int_equal(figures_now()->rejected_capacity, 1);
    assert_int_equal(figures_now()->submitted, 2);
}

static void caller_runs_uses_the_calling_thread(void **state UNUSED)
{
    fill("reject=caller_runs");
    struct probe *extra = submit(new_probe(NULL));
    assert_code(executor_future_wait(extra->future, 0), OK);
    assert_int_equal(extra->thread, gettid());
    struct probe *limited = new_probe(until_told_to_stop);
    limited->job.deadline_ms = 20;
    assert_code(outcome_of(submit(limited)), EXPIRED);
    assert_int_equal(figures_now()->caller_runs, 2);
    assert_int_equal(figures_now()->submitted, 4);
}

static void discard_ends_the_newcomer(void **state UNUSED)
{
    fill("reject=discard");
    struct probe *extra = submit(new_probe(NULL));
    assert_code(executor_future_wait(extra->future, 0), DISCARDED);
    assert_int_equal(extra->runs, 0);
    assert_ptr_equal(rig.last_rejected, extra);
    assert_int_equal(figures_now()->discarded, 1);
    assert_int_equal(figures_now()->submitted, 3);
}

static void discard_oldest_ends_the_queued_task(void **state UNUSED)
{
    fill("reject=discard_oldest");
    struct probe *extra = submit(new_probe(NULL));
    assert_code(executor_future_wait(queued->future, 0), DISCARDED);
    assert_int_equal(rig.rejections[EXECUTOR_DISCARDED], 1);
    assert_ptr_equal(rig.last_rejected, queued);
    open_gate(running);
    assert_code(outcome_of(extra), OK);
}

static void *offer_and_note(void *argument)
{
    struct probe *probe = argument;
    probe->answer = offer(probe);
    return NULL;
}

static bool has_blocked_submitter(void)
{
    pool_lock(rig.pool->inner);
    bool blocked = rig.pool->inner->blocked > 0;
    pool_release(&rig.pool->inner->lock);
    return blocked;
}

static pthread_t block_with(struct probe *probe)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, offer_and_note, probe), 0);
    EVENTUALLY(has_blocked_submitter());
    return thread;
}

static void block_waits_for_room(void **state UNUSED)
{
    fill("reject=block block_timeout=1h");
    struct probe *extra = new_probe(NULL);
    pthread_t submitter = block_with(extra);
    pthread_cancel(submitter); /* a submit is no cancellation point */
    open_gate(running);
    pthread_join(submitter, NULL);
    assert_code(extra->answer, OK);
    assert_code(outcome_of(extra), OK);
}

static void block_gives_up_after_its_timeout(void **state UNUSED)
{
    fill("reject=block block_timeout=5ms");
    assert_code(offer(new_probe(NULL)), BUSY);
}

static void a_shutdown_wakes_a_blocked_submitter(void **state UNUSED)
{
    fill("reject=block block_timeout=1h");
    struct probe *extra = new_probe(NULL);
    pthread_t submitter = block_with(extra);
    executor_pool_drain(rig.pool);
    pthread_join(submitter, NULL);
    assert_code(extra->answer, SHUTDOWN);
}

static void try_submit_neither_waits_nor_runs_the_task(void **state UNUSED)
{
    const char *policies[] = {"reject=block block_timeout=1h", "reject=caller_runs"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        fill(policies[i]);
        assert_code(executor_pool_try_submit(rig.pool, &new_probe(NULL)->job, NULL), BUSY);
        assert_int_equal(figures_now()->rejected_capacity, 1);
        open_gate(running);
        close_pool();
    }
}

static void bytes_count_against_the_queue(void **state UNUSED)
{
    fill("queue=10 queue_bytes=100");
    struct probe *large = new_probe(NULL), *small = new_probe(NULL);
    large->job.bytes = 101;
    small->job.bytes = 100;
    assert_code(offer(large), BUSY);
    submit(small);
}

static bool overtakes(const char *settings)
{
    fill(settings);
    struct probe *important = new_probe(NULL);
    important->job.priority = 1;
    submit(important);
    open_gate(running);
    close_pool();
    return important->place < queued->place;
}

static void priority_counts_only_in_priority_order(void **state UNUSED)
{
    assert_true(overtakes("queue=2 order=priority"));
    assert_false(overtakes("queue=2 order=fifo"));
}

static void grow_after_starts_a_thread_for_a_waiting_task(void **state UNUSED)
{
    fill("max=2 grow_after=5ms");
    assert_code(outcome_of(queued), OK);
    assert_int_equal(rig.thread_starts, 2);
}

static void draining_lets_the_queue_run(void **state UNUSED)
{
    fill("reject=caller_runs");
    assert_code(executor_pool_drain(rig.pool), OK);
    assert_code(offer(new_probe(NULL)), SHUTDOWN);
    assert_int_equal(rig.rejections[EXECUTOR_SHUTDOWN], 1);
    assert_code(executor_pool_await(rig.pool, 1), TIMEOUT);
    open_gate(running);
    assert_code(executor_pool_await(rig.pool, EXECUTOR_FOREVER), OK);
    assert_code(executor_future_wait(queued->future, 0), OK);
    assert_int_equal(rig.thread_stops, 1);
    assert_int_equal(figures_now()->rejected_shutdown, 1);
    assert_int_equal(figures_now()->succeeded, 2);
}

static void stopping_cancels_the_queue_and_asks_the_rest(void **state UNUSED)
{
    open_alone("core=2");
    struct probe *attentive = start(new_probe(until_told_to_stop));
    struct probe *heedless = start(new_gated(NULL)), *waiting = submit(new_probe(NULL));
    assert_code(executor_pool_stop(rig.pool), OK);
    assert_code(executor_future_wait(waiting->future, 0), CANCELLED);
    assert_code(outcome_of(attentive), CANCELLED);
    open_gate(heedless);
    assert_code(outcome_of(heedless), OK);
    assert_int_equal(waiting->runs, 0);
}

static void submit_other(void *argument)
{
    struct probe *probe = argument;
    probe->releases++;
    submit(probe->other);
    probe->answer = offer(probe->other->other);
}

static void the_background_thread_never_runs_a_task(void **state UNUSED)
{
    open_alone("core=1 queue=1 reject=caller_runs");
    start(new_gated(NULL));
    struct probe *expiring = new_probe(NULL);
    expiring->other = new_probe(NULL);
    expiring->other->other = new_probe(NULL);
    expiring->job.deadline_ms = 1;
    expiring->job.release = submit_other;
    assert_code(outcome_of(submit(expiring)), EXPIRED);
    assert_code(expiring->answer, BUSY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(abort_leaves_the_argument_with_the_caller),
        RIG_TEST(caller_runs_uses_the_calling_thread),
        RIG_TEST(discard_ends_the_newcomer),
        RIG_TEST(discard_oldest_ends_the_queued_task),
        RIG_TEST(block_waits_for_room),
        RIG_TEST(block_gives_up_after_its_timeout),
        RIG_TEST(a_shutdown_wakes_a_blocked_submitter),
        RIG_TEST(try_submit_neither_waits_nor_runs_the_task),
        RIG_TEST(bytes_count_against_the_queue),
        RIG_TEST(priority_counts_only_in_priority_order),
        RIG_TEST(grow_after_starts_a_thread_for_a_waiting_task),
        RIG_TEST(draining_lets_the_queue_run),
        RIG_TEST(stopping_cancels_the_queue_and_asks_the_rest),
        RIG_TEST(the_background_thread_never_runs_a_task),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
