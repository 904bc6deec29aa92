#include "common/clock.h"
#include "daemon/registry/pacing.h"
#include "tests/unit/common/testing.h"

#define STARTS 3000

static void backoff_doubles_and_stays_within_its_bounds(UNUSED void **state)
{
    const struct retry_settings retry = {.backoff_ns = SECOND, .max_backoff_ns = HOUR};
    assert_int_equal(backoff_ns(&retry, 1, 0), SECOND);
    assert_int_equal(backoff_ns(&retry, 4, 0), 8 * SECOND);
    assert_int_equal(backoff_ns(&retry, 4, 0.5), 9 * SECOND);
    for (uint32_t failures = 1; failures < 200; failures++) {
        assert_in_range(backoff_ns(&retry, failures, 0), SECOND, HOUR);
        assert_in_range(backoff_ns(&retry, failures, 0.999), SECOND, HOUR);
    }
    assert_int_equal(backoff_ns(&retry, UINT32_MAX, 0), HOUR);
    assert_int_equal(backoff_ns(&retry, UINT32_MAX, 0.5), HOUR / 8 * 7);
}

static void backoff_without_a_ceiling_does_not_overflow(UNUSED void **state)
{
    const struct retry_settings retry = {.backoff_ns = HOUR, .max_backoff_ns = NEVER};
    assert_in_range(backoff_ns(&retry, UINT32_MAX, 0.5), HOUR, NEVER - 1);
}

/* Each start comes as early as the pacer allows, or at random up to `lateness_ns` later. */
static void start_all(const struct rate_settings *rate, int64_t lateness_ns, int64_t *times)
{
    unsigned short seed[3] = {1, 2, 3};
    struct pacer pacer = {0};
    int64_t now_ns = HOUR;
    for (size_t i = 0; i < STARTS; i++) {
        now_ns = MAX(now_ns, pacer_next_ns(&pacer, rate));
        if (erand48(seed) < 0.1)
            now_ns += (int64_t)(erand48(seed) * (double)lateness_ns);
        pacer_start(&pacer, rate, now_ns);
        times[i] = now_ns;
    }
}

static void no_period_holds_more_starts_than_the_rate(UNUSED void **state)
{
    const struct rate_settings rates[] = {
        {.starts = 1, .period_ns = SECOND},
        {.starts = 7, .period_ns = HOUR},
        {.starts = 1000, .period_ns = 3 * MILLISECOND},
        {.starts = 999, .period_ns = SECOND},
    };
    const int64_t latenesses_ns[] = {0, MILLISECOND, 20 * MILLISECOND, 2 * HOUR};
    int64_t times[STARTS];
    for (const struct rate_settings *rate = rates; rate < rates + COUNT_OF(rates); rate++) {
        for (size_t i = 0; i < COUNT_OF(latenesses_ns); i++) {
            start_all(rate, latenesses_ns[i], times);
            for (size_t last = rate->starts; last < STARTS; last++)
                assert_true(times[last] - times[last - rate->starts] >= rate->period_ns);
        }
    }
}

static void late_timers_do_not_slow_the_rate(UNUSED void **state)
{
    int64_t times[STARTS];
    start_all(&(struct rate_settings){.starts = 1000, .period_ns = SECOND}, MILLISECOND, times);
    assert_in_range(times[STARTS - 1] - times[0], 2990 * MILLISECOND, 3015 * MILLISECOND);
}

static void a_new_rate_counts_from_the_last_start(UNUSED void **state)
{
    struct pacer pacer = {0};
    pacer_start(&pacer, &(struct rate_settings){.starts = 1, .period_ns = HOUR}, HOUR);
    assert_int_equal(pacer_next_ns(&pacer, &(struct rate_settings){1, SECOND}), HOUR + SECOND);
    assert_int_equal(pacer_next_ns(&pacer, &(struct rate_settings){0}), 0);
}

static void a_circuit_opens_once_and_spaces_its_probes(UNUSED void **state)
{
    struct circuit circuit = {0};
    assert_false(circuit_fail(&circuit, 2, SECOND, HOUR));
    assert_int_equal(circuit_next_ns(&circuit), 0);
    assert_true(circuit_fail(&circuit, 2, SECOND, HOUR));
    assert_false(circuit_fail(&circuit, 2, SECOND, HOUR + 1));
    assert_int_equal(circuit_next_ns(&circuit), HOUR + SECOND);
    circuit_start(&circuit, 2 * HOUR);
    assert_int_equal(circuit_next_ns(&circuit), 2 * HOUR + SECOND);
    assert_false(circuit_fail(&(struct circuit){0}, 0, SECOND, HOUR));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backoff_doubles_and_stays_within_its_bounds),
        cmocka_unit_test(backoff_without_a_ceiling_does_not_overflow),
        cmocka_unit_test(no_period_holds_more_starts_than_the_rate),
        cmocka_unit_test(late_timers_do_not_slow_the_rate),
        cmocka_unit_test(a_new_rate_counts_from_the_last_start),
        cmocka_unit_test(a_circuit_opens_once_and_spaces_its_probes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
