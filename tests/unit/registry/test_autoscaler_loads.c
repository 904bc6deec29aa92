/* The autoscaler in a simulated pool. Prints the worst figures of all seeds, which
 * docs/resizing.md quotes. SEEDS and DAY_HOURS make it longer. */
#include <math.h>

#include "tests/unit/common/testing.h"
#include "tests/unit/registry/simulator.h"

#define MAX_THREADS 1000

static const struct scenario workloads[] = {
    {.run_s = 0.04, .peak = 6},
    {.run_s = 0.15, .peak = 20},
    {.run_s = 0.4, .peak = 60, .steady_runs = true},
    {.run_s = 2, .peak = 25},
    {.run_s = 30, .peak = 50, .steady_runs = true},
};
static const struct scenario *const workloads_end = workloads + COUNT_OF(workloads);

static double setting_or(const char *name, double usual)
{
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : usual;
}

static double flat(const struct scenario *scenario, UNUSED double time)
{
    return scenario->peak;
}

static double tenfold_step(const struct scenario *scenario, double time)
{
    return scenario->peak / (time < scenario->step_every_s ? 10 : 1);
}

static double square_wave(const struct scenario *scenario, double time)
{
    return scenario->peak / ((int)(time / scenario->step_every_s) % 2 ? 1 : 5);
}

/* From a tenth of the peak at night, and 44% of it on average. */
static double daily_curve(const struct scenario *scenario, double time)
{
    return scenario->peak * (0.1 + 0.9 * pow(sin(M_PI * time / scenario->seconds), 4));
}

/* Another level every 5 s, from 40% to 100% of the peak. */
static double noise(const struct scenario *scenario, double time)
{
    unsigned period = time / 5;
    unsigned short random[3] = {period, period * 7919, scenario->seed};
    erand48(random);
    return scenario->peak * (0.4 + 0.6 * erand48(random));
}

struct worst {
    double p95_s, minute_p95_s, last_minute_p95_s;
    unsigned reversals;
    double reversal_share;
    /* Of the thread-time of a fixed pool: the autoscaler's largest, and the smallest that meets
     * the target there. */
    double share_of_own_peak, share_of_smallest;
    uint32_t core_in_trouble;
    const char *reason_in_trouble; /* of the last seed */
};

static uint32_t size_for_peak(struct scenario scenario)
{
    scenario.load = flat;
    scenario.sizing = SIZED_AT_MAX;
    scenario.seconds = 20000 * scenario.run_s / scenario.peak;
    scenario.max = scenario.peak + 1;
    while (simulate(&scenario).p95_wait_s > TARGET_WAIT_S)
        scenario.max++;
    return scenario.max;
}

static void add_comparisons(struct worst *worst, struct scenario scenario, struct outcome outcome)
{
    if (scenario.load == daily_curve) {
        double threads = outcome.thread_seconds / scenario.seconds;
        worst->share_of_own_peak = fmax(worst->share_of_own_peak, threads / outcome.highest_core);
        worst->share_of_smallest =
            fmax(worst->share_of_smallest, threads / size_for_peak(scenario));
    }
    scenario.sizing = SIZED_BY_QUEUE_DEPTH;
    worst->reversal_share =
        fmax(worst->reversal_share, (double)outcome.reversals / simulate(&scenario).reversals);
}

static void print_worst(const struct scenario *scenario, const struct worst *worst)
{
    print_message("%6g s tasks, load %2g: ", scenario->run_s, scenario->peak);
    if (scenario->trouble_until_s > 0)
        print_message("core %u in trouble, last minute's p95 %.0f ms", worst->core_in_trouble,
                      1000 * worst->last_minute_p95_s);
    else
        print_message("p95 %.0f ms, worst minute %.0f ms, %u reversals (%.1f%% of naive)",
                      1000 * worst->p95_s, 1000 * worst->minute_p95_s, worst->reversals,
                      100 * worst->reversal_share);
    if (scenario->load == daily_curve)
        print_message(", thread-time %.0f%% of own peak, %.0f%% of smallest",
                      100 * worst->share_of_own_peak, 100 * worst->share_of_smallest);
    print_message("\n");
}

static struct worst run_seeds(struct scenario scenario, const struct scenario *workload)
{
    scenario.run_s = workload->run_s;
    scenario.peak = workload->peak;
    scenario.steady_runs = workload->steady_runs;
    scenario.max = MAX_THREADS;
    struct worst worst = {0};
    long seeds = setting_or("SEEDS", 2);
    for (scenario.seed = 201; scenario.seed < 201 + seeds; scenario.seed++) {
        struct outcome outcome = simulate(&scenario);
        worst.p95_s = fmax(worst.p95_s, outcome.p95_wait_s);
        worst.minute_p95_s = fmax(worst.minute_p95_s, outcome.worst_minute_p95_s);
        worst.last_minute_p95_s = fmax(worst.last_minute_p95_s, outcome.last_minute_p95_s);
        worst.reversals = MAX(worst.reversals, outcome.reversals);
        worst.core_in_trouble = MAX(worst.core_in_trouble, outcome.highest_core_in_trouble);
        worst.reason_in_trouble = outcome.reason_in_trouble;
        if (scenario.trouble_until_s == 0)
            add_comparisons(&worst, scenario, outcome);
    }
    print_worst(&scenario, &worst);
    return worst;
}

/* Each increase is judged by tasks that finish, so very long ones slow the way up. */
static bool can_keep_up(const struct scenario *workload)
{
    return workload->run_s <= 2;
}

static struct worst check_workload(struct scenario scenario, const struct scenario *workload)
{
    struct worst worst = run_seeds(scenario, workload);
    assert_true(worst.reversal_share <= 0.1);
    if (can_keep_up(workload))
        assert_true(worst.p95_s < 2 * TARGET_WAIT_S);
    return worst;
}

static void check_load(struct scenario scenario)
{
    for (const struct scenario *workload = workloads; workload < workloads_end; workload++)
        check_workload(scenario, workload);
}

static void a_step(UNUSED void **state)
{
    check_load((struct scenario){.load = tenfold_step, .step_every_s = 420, .seconds = 840});
}

static void a_fast_square_wave(UNUSED void **state)
{
    check_load((struct scenario){.load = square_wave, .step_every_s = 60, .seconds = 840});
}

static void a_slow_square_wave(UNUSED void **state)
{
    check_load((struct scenario){.load = square_wave, .step_every_s = 420, .seconds = 1680});
}

static void a_noisy_load(UNUSED void **state)
{
    check_load((struct scenario){.load = noise, .seconds = 900});
}

static void tasks_in_bunches(UNUSED void **state)
{
    check_load((struct scenario){.load = flat, .bunch = 10, .seconds = 900});
}

static void sampled_timings(UNUSED void **state)
{
    struct scenario scenario = {
        .load = square_wave, .step_every_s = 10, .seconds = 20, .sample = 32};
    struct worst worst = run_seeds(scenario, &(struct scenario){.run_s = 0.0003, .peak = 8});
    assert_true(worst.p95_s < 2 * TARGET_WAIT_S);
}

static void a_day(UNUSED void **state)
{
    struct scenario scenario = {.load = daily_curve, .seconds = 3600 * setting_or("DAY_HOURS", 3)};
    for (const struct scenario *workload = workloads; workload < workloads_end; workload++) {
        struct worst worst = check_workload(scenario, workload);
        /* A small pool's spare threads are a larger share of it. */
        assert_true(worst.share_of_own_peak <= (workload->peak >= 20 ? 0.6 : 0.75));
    }
}

/* Twenty minutes of it, then five without. */
static struct scenario trouble_from(double from_s)
{
    return (struct scenario){
        .load = flat,
        .seconds = from_s + 1500,
        .trouble_from_s = from_s,
        .trouble_until_s = from_s + 1200,
    };
}

static void check_trouble(struct scenario scenario, const struct scenario *workload,
                          const char *reason)
{
    struct worst worst = run_seeds(scenario, workload);
    assert_true(worst.core_in_trouble < MAX_THREADS);
    if (!can_keep_up(workload))
        return;
    assert_true(worst.core_in_trouble <= 10 * workload->peak);
    assert_string_equal(worst.reason_in_trouble, reason);
    assert_true(worst.last_minute_p95_s < 2 * TARGET_WAIT_S);
}

static void every_task_times_out(UNUSED void **state)
{
    for (int settled = 0; settled <= 1; settled++) {
        struct scenario scenario = trouble_from(settled * 420);
        for (const struct scenario *workload = workloads; workload < workloads_end; workload++) {
            scenario.timeout_s = 10 * workload->run_s;
            check_trouble(scenario, workload, "nearly all tasks fail");
        }
    }
}

static void the_downstream_is_the_limit(UNUSED void **state)
{
    static const struct {
        double from_s, share_served;
    } cases[] = {{0, 0.5}, {420, 0.5}, {420, 0.9}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scenario scenario = trouble_from(cases[i].from_s);
        for (const struct scenario *workload = workloads; workload < workloads_end; workload++) {
            scenario.downstream = cases[i].share_served * workload->peak;
            check_trouble(scenario, workload, "more threads have stopped helping");
        }
    }
}

/* At first this looks like a limit downstream. */
static void slower_tasks_get_more_threads(UNUSED void **state)
{
    struct scenario scenario = trouble_from(420);
    scenario.slowdown = 4;
    scenario.seconds = 720;
    for (const struct scenario *workload = workloads; workload < workloads_end; workload++) {
        struct worst worst = run_seeds(scenario, workload);
        if (workload->run_s < 1)
            assert_true(worst.last_minute_p95_s < 2 * TARGET_WAIT_S);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step),
        cmocka_unit_test(a_fast_square_wave),
        cmocka_unit_test(a_slow_square_wave),
        cmocka_unit_test(a_noisy_load),
        cmocka_unit_test(tasks_in_bunches),
        cmocka_unit_test(sampled_timings),
        cmocka_unit_test(a_day),
        cmocka_unit_test(every_task_times_out),
        cmocka_unit_test(the_downstream_is_the_limit),
        cmocka_unit_test(slower_tasks_get_more_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
