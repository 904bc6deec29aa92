/* A thread gives up its processor at the end of a stream, but not to strangers time after time. */
#include "tests/unit/pool/rig.h"

#include "pool/internal.h"

#include <sched.h>
#include <unistd.h>

#define SLICE_NS (4 * MILLISECOND)

static atomic_int yields;

/* As on a host whose processors are all busy. */
int sched_yield(void)
{
    yields++;
    return usleep(SLICE_NS / MICROSECOND);
}

/* Returns once the thread has come back for another task. */
static void run_stream(void)
{
    const int last = JOBS - 2;
    rig.pool->yielder.rest_end_ns = NEVER; /* so that a thread which polls does not yield */
    fill(1, 1);
    EVENTUALLY(running_id() == 1); /* a thread that starts up closes the inbox */
    task(2)->ages_in_turn = true;
    submit(ready_at(2, 2));
    for (int id = 3; id <= last; id++)
        assert_true(append_note(id));
    yields = 0;
    for (int id = 1; id <= last; id++)
        finish(id);
    EVENTUALLY(pool_figures(rig.pool).active == 0);
    fill(last + 1, last + 1);
    finish(last + 1);
}

static void a_yield_to_a_stranger_earns_a_rest(UNUSED void **state)
{
    OPEN(set->queue = JOBS);
    int64_t start_ns = clock_now_ns();
    run_stream();
    assert_int_equal(yields, 1);
    assert_true(rig.pool->stream_yielder.rest_end_ns > start_ns + REST_PER_SLOW_YIELD * SLICE_NS);
}

static void no_thread_yields_during_the_rest(UNUSED void **state)
{
    OPEN(set->queue = JOBS);
    rig.pool->stream_yielder.rest_end_ns = NEVER;
    run_stream();
    assert_int_equal(yields, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_yield_to_a_stranger_earns_a_rest),
        RIG_TEST(no_thread_yields_during_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
