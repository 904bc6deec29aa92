#include <math.h>

#include "cli/load_math.h"
#include "common/clock.h"
#include "tests/unit/common/testing.h"

static void capacity_is_threads_over_run_time_up_to_the_rate(UNUSED void **state)
{
    assert_true(load_capacity(8, 50, INFINITY) == 160);
    assert_true(load_capacity(8, 50, 100) == 100);
    assert_true(load_capacity(1, 4000, INFINITY) == 0.25);
    assert_true(isfinite(load_capacity(8, 0, INFINITY)));
}

static void a_calibration_leaves_out_the_slow_first_runs(UNUSED void **state)
{
    struct load_runs cold = {4, 350}, warm = {24, 100};
    assert_true(load_mean_between(cold, warm) == 50);
    assert_true(load_mean_between(warm, warm) == 100);
    assert_true(load_mean_between(warm, cold) == 350);
    struct load_runs slow = {4, 0.1}, then_instant = {24, 0.016};
    assert_true(load_mean_between(slow, then_instant) == 0.001);
}

static void a_step_has_its_rate_times_its_length(UNUSED void **state)
{
    assert_int_equal(load_arrivals_within(160, 10 * SECOND), 1600);
    assert_int_equal(load_arrivals_within(1.1, 50 * SECOND), 55);
    assert_int_equal(load_arrivals_within(0.25, 10 * SECOND), 3);
    assert_int_equal(load_arrivals_within(0.001, 0), 1);
    assert_int_equal(load_arrival_ns(160, 0), 0);
    assert_int_equal(load_arrival_ns(160, 80), SECOND / 2);
    assert_true(load_arrival_ns(1e-12, 5) > HOUR);
}

static void each_arrival_falls_due_at_its_time(UNUSED void **state)
{
    seed_random();
    for (int i = 0; i < 10000; i++) {
        double rate = pow(10, drand48() * 6 - 1);
        uint64_t index = 1 + (uint64_t)(drand48() * rate * 600);
        int64_t at_ns = load_arrival_ns(rate, index);
        assert_int_equal(load_arrivals_within(rate, at_ns - MICROSECOND), index);
        assert_int_equal(load_arrivals_within(rate, at_ns + MICROSECOND), index + 1);
    }
}

static void percentiles_are_by_nearest_rank(UNUSED void **state)
{
    double waits[200];
    for (int i = 0; i < 200; i++)
        waits[i] = i * 7 % 200 + 1;
    struct load_waits many = load_summarize(waits, 200), one = load_summarize(waits, 1);
    assert_true(many.p50_ms == 100 && many.p95_ms == 190 && many.p99_ms == 198);
    assert_true(many.max_ms == 200 && one.p50_ms == 1 && one.max_ms == 1);
    assert_true(isnan(load_summarize(waits, 0).p95_ms));
}

static void the_knee_is_the_first_step_that_falls_behind(UNUSED void **state)
{
    static const struct {
        struct load_step step;
        bool behind;
    } cases[] = {
        {{.unfinished = 8 + 50}, false}, {{.unfinished = 8 + 51}, true},
        {{.unsent = 50}, false},         {{.unsent = 51}, true},
        {{.rejected = 1}, true},         {{.unsent = 30, .unfinished = 8 + 30}, true},
        {{.overflowed = 1}, true},       {{.failed = 9}, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct load_step steps[] = {{.arrivals = 500}, cases[i].step, {.rejected = 1}};
        steps[1].arrivals = 1000;
        assert_int_equal(load_knee(steps, 3, 8), cases[i].behind ? 1 : 2);
        assert_int_equal(load_knee(steps, 1, 8), 1);
    }
}

static void the_queue_is_what_the_best_step_clears_within_the_budget(UNUSED void **state)
{
    struct load_step steps[] = {
        {.seconds = 10, .completed = 800},
        {.seconds = 10, .completed = 1600},
        {.seconds = 10, .completed = 1900, .overflowed = 400},
        {.seconds = 10, .completed = 1, .overflowed = 2},
    };
    assert_true(load_best_throughput(steps, 4) == 160);
    assert_int_equal(load_queue_for(160, 500), 80);
    assert_int_equal(load_queue_for(160, 6), 0);
    assert_int_equal(load_queue_for(0.29, 100000), 29);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(capacity_is_threads_over_run_time_up_to_the_rate),
        cmocka_unit_test(a_calibration_leaves_out_the_slow_first_runs),
        cmocka_unit_test(a_step_has_its_rate_times_its_length),
        cmocka_unit_test(each_arrival_falls_due_at_its_time),
        cmocka_unit_test(percentiles_are_by_nearest_rank),
        cmocka_unit_test(the_knee_is_the_first_step_that_falls_behind),
        cmocka_unit_test(the_queue_is_what_the_best_step_clears_within_the_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
