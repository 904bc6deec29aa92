#include "common/clock.h"
#include "daemon/observe/trace.h"
#include "tests/unit/common/testing.h"

#define DEPTH 300
#define SECONDS 3000

static void it_agrees_with_a_plain_array(UNUSED void **state)
{
    static uint32_t arrivals[SECONDS], threads[SECONDS];
    struct trace trace = {.depth = DEPTH};
    struct totals totals = {0};
    seed_random();
    for (uint32_t now = 1; now < SECONDS; now++) {
        threads[now] = threads[now - 1];
        if (now / 400 % 2 == 0 || drand48() < 0.02) {
            arrivals[now] = lrand48() % 3;
            threads[now] = lrand48() % 2;
            totals.events[EVENT_ARRIVAL] += arrivals[now];
            trace_record(&trace, now, (struct levels){.threads = threads[now]}, &totals);
        }
        if (drand48() < 0.01)
            trace_trim(&trace, now);
        uint32_t length = 1 + lrand48() % MIN(now, DEPTH), then = now - length + 1;
        uint64_t sum = 0;
        for (uint32_t second = then; second <= now; second++)
            sum += arrivals[second];
        assert_int_equal(trace_span(&trace, now, length).events[EVENT_ARRIVAL], sum);
        assert_int_equal(trace_at(&trace, then).events[EVENT_ARRIVAL], arrivals[then]);
        assert_int_equal(trace_at(&trace, then).levels.threads, threads[then]);
        assert_in_range(trace.capacity, 1, DEPTH + 20);
    }
    trace_clear(&trace);
}

static void old_durations_leave_the_minute_and_then_memory(UNUSED void **state)
{
    struct trace trace = {.depth = DEPTH};
    struct totals totals = {0};
    histogram_record(&totals.durations.run, SECOND, 7);
    trace_record(&trace, 1000, (struct levels){0}, &totals);
    histogram_record(&totals.durations.run, MILLISECOND, 2);
    trace_record(&trace, 1030, (struct levels){.core = 4}, &totals);
    assert_int_equal(trace_last_minute(&trace, 1059).run.count, 9);
    assert_int_equal(trace_last_minute(&trace, 1060).run.sum_ns, 2 * MILLISECOND);
    assert_int_equal(trace_last_minute(&trace, 1090).run.count, 0);
    assert_true(trace_trim(&trace, 1100));
    assert_false(trace_trim(&trace, 1030 + DEPTH));
    assert_int_equal(trace_at(&trace, 5000).levels.core, 4);
    trace_clear(&trace);
}

static void totals_that_fall_or_are_skipped_are_no_events(UNUSED void **state)
{
    struct trace trace = {.depth = DEPTH};
    trace_skip(&trace, &(struct totals){.events = {1000}});
    trace_record(&trace, 1, (struct levels){0}, &(struct totals){.events = {1005}});
    trace_record(&trace, 2, (struct levels){0}, &(struct totals){.events = {10}});
    trace_record(&trace, 3, (struct levels){0}, &(struct totals){.events = {15}});
    assert_float_equal(trace_rate(&trace, 3, EVENT_ARRIVAL), 2, 1e-6);
    assert_float_equal(trace_rate(&trace, 3 + RATE_SECONDS, EVENT_ARRIVAL), 0, 1e-6);
    trace_clear(&trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_plain_array),
        cmocka_unit_test(old_durations_leave_the_minute_and_then_memory),
        cmocka_unit_test(totals_that_fall_or_are_skipped_are_no_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
