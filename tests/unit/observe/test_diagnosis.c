/* The diagnosis of a simulated first-in, first-out pool, stepped a millisecond at a time. */
#include <math.h>

#include "daemon/observe/diagnosis.h"
#include "tests/unit/common/testing.h"

#define MOST_THREADS 64
#define RING (1 << 16)

static struct rig {
    struct settings settings;
    uint32_t threads;
    double per_second, run_s;
    bool random;  /* arrivals are Poisson, and run times vary by half */
    bool stalled; /* the loop, so that it takes no sample */

    int64_t now_ns;
    double owed;
    int64_t arrived_ns[RING];
    uint64_t arrived, started;
    struct {
        int64_t began_ns, ends_ns;
    } seats[MOST_THREADS];
    struct totals totals;
    struct trace trace;
    struct diagnosis diagnosis;
    struct buffer kinds;
} rig;

static int stop(UNUSED void **state)
{
    trace_clear(&rig.trace);
    diagnosis_clear(&rig.diagnosis);
    buffer_free(&rig.kinds);
    return 0;
}

static void start(uint32_t threads, double run_s, double per_second)
{
    stop(NULL);
    memset(&rig, 0, sizeof rig);
    rig.settings = (struct settings){
        .pool = {.queue = RING, .grow_after_ns = POOL_GROW_ON_FULL_QUEUE},
        .timeout_ns = NEVER,
        .queue_timeout_ns = NEVER,
    };
    rig.threads = threads;
    rig.run_s = run_s;
    rig.per_second = per_second;
    rig.now_ns = 1000 * SECOND;
    rig.trace.depth = 300;
}

static void arrive(unsigned count)
{
    while (count--)
        rig.arrived_ns[rig.arrived++ % RING] = rig.now_ns;
    rig.totals.events[EVENT_ARRIVAL] = rig.arrived;
}

static void serve(uint32_t thread)
{
    typeof(rig.seats[0]) *seat = &rig.seats[thread];
    if (seat->ends_ns > rig.now_ns)
        return;
    if (seat->began_ns)
        histogram_record(&rig.totals.durations.run, rig.now_ns - seat->began_ns, 1);
    seat->began_ns = 0;
    if (rig.started == rig.arrived)
        return;
    rig.started++;
    seat->began_ns = rig.now_ns;
    seat->ends_ns = rig.now_ns + llround(rig.run_s * SECOND * (rig.random ? 0.5 + drand48() : 1));
}

static struct levels levels_now(void)
{
    struct levels levels = {rig.threads, MAX(rig.threads, rig.settings.pool.max), rig.threads,
                            .waiting = rig.arrived - rig.started};
    for (uint32_t i = 0; i < rig.threads; i++)
        levels.active += rig.seats[i].began_ns != 0;
    return levels;
}

static void pass(int seconds)
{
    for (int ms = 0; ms < seconds * 1000; ms++) {
        rig.now_ns += MILLISECOND;
        for (rig.owed += rig.per_second / 1000; rig.owed >= 1; arrive(1))
            rig.owed -= rig.random ? -log(1 - drand48()) : 1;
        for (uint32_t i = 0; i < rig.threads; i++)
            serve(i);
        if (rig.now_ns % SECOND == 0 && !rig.stalled)
            trace_record(&rig.trace, rig.now_ns / SECOND, levels_now(), &rig.totals);
    }
}

/* The kinds of the findings, joined by spaces. */
static const char *examine(void)
{
    static struct figures figures;
    int64_t runs_ns[MOST_THREADS];
    struct patient patient = {"pool",
                              .cpus = 2,
                              .settings = &rig.settings,
                              .levels = levels_now(),
                              .figures = &figures,
                              .trace = &rig.trace,
                              .second = rig.now_ns / SECOND,
                              .runs_ns = runs_ns};
    figures.run_time = rig.totals.durations.run;
    figures.oldest_wait_ns =
        patient.levels.waiting ? rig.now_ns - rig.arrived_ns[rig.started % RING] : 0;
    for (uint32_t i = 0; i < rig.threads; i++)
        if (rig.seats[i].began_ns)
            runs_ns[patient.run_count++] = rig.now_ns - rig.seats[i].began_ns;
    diagnosis_clear(&rig.diagnosis);
    diagnose(&patient, &rig.diagnosis);
    buffer_free(&rig.kinds);
    for (size_t i = 0; i < rig.diagnosis.count; i++)
        buffer_printf(&rig.kinds, "%s%s", i ? " " : "", rig.diagnosis.findings[i].kind);
    return buffer_string(&rig.kinds);
}

static void assert_stays(const char *kinds, int seconds)
{
    while (seconds--) {
        pass(1);
        assert_string_equal(examine(), kinds);
    }
}

static void drain_time_allows_for_what_keeps_arriving(UNUSED void **state)
{
    static const double cases[][2] = {{0, 0.5}, {120, 2}, {160, INFINITY}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start(8, 0.05, cases[i][0] ?: 100);
        pass(10);
        rig.per_second = cases[i][0];
        pass(10);
        arrive(80 - levels_now().waiting);
        examine();
        assert_float_equal(rig.diagnosis.symptoms.capacity, 160, 0.01);
        if (isinf(cases[i][1]))
            assert_true(isinf(rig.diagnosis.symptoms.drain_s));
        else
            assert_float_equal(rig.diagnosis.symptoms.drain_s, cases[i][1], 0.06);
    }
}

static void a_missed_sample_adds_no_capacity(UNUSED void **state)
{
    start(8, 0.05, 180);
    pass(20);
    rig.stalled = true;
    pass(1);
    rig.stalled = false;
    for (int second = 0; second < 5; second++) {
        pass(1);
        assert_string_equal(examine(), "overload");
        assert_float_equal(rig.diagnosis.symptoms.capacity, 160, 0.01);
    }
}

static void a_pool_that_keeps_up_has_no_finding(UNUSED void **state)
{
    static const double cases[][3] = {{8, 0.05, 0}, {8, 0.05, 140}, {32, 1, 22}, {16, 60, 0.15}};
    srand48(1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start((uint32_t)cases[i][0], cases[i][1], cases[i][2]);
        rig.settings.pool.max = MOST_THREADS;
        rig.random = true;
        assert_stays("", 600);
    }
}

static void overload_shows_in_seconds_and_its_advice_ends_it(UNUSED void **state)
{
    start(8, 0.05, 100);
    pass(60);
    rig.per_second = 400;
    assert_stays("", 2);
    assert_stays("overload", 60);
    assert_string_equal(rig.diagnosis.findings[0].command, "executorctl tune pool core=25 max=25");
    rig.threads = 25;
    pass(4);
    assert_stays("burst", 60);
    pass(120);
    assert_stays("", 5);
}

static void a_burst_passes_when_it_was_said_to(UNUSED void **state)
{
    start(8, 0.05, 60);
    pass(60);
    arrive(3000);
    pass(2);
    assert_stays("burst", 8);
    assert_float_equal(rig.diagnosis.symptoms.drain_s, 20, 0.5);
    pass(20);
    assert_stays("", 5);
}

static void bursts_that_keep_coming_are_overload(UNUSED void **state)
{
    start(8, 0.05, 0);
    for (int i = 0; i < 5; i++) {
        arrive(3000);
        pass(10);
    }
    assert_string_equal(examine(), "overload");
}

static void slow_arrivals_overload_slower_tasks(UNUSED void **state)
{
    start(2, 10, 0.3);
    pass(120);
    assert_stays("overload", 60);
}

static void a_slowdown_is_not_blamed_on_the_load(UNUSED void **state)
{
    start(8, 0.05, 100);
    pass(600);
    rig.run_s = 0.5;
    pass(4);
    assert_stays("slow_downstream", 400);
}

static void threads_that_did_not_help_are_taken_back(UNUSED void **state)
{
    start(8, 0.05, 200);
    pass(10);
    assert_string_equal(examine(), "overload");
    rig.threads = 16;
    rig.run_s = 0.1;
    pass(3);
    assert_stays("slow_downstream", 120);
    assert_string_equal(rig.diagnosis.findings[0].command, "executorctl tune pool max=8");
}

static void hung_threads_explain_the_queue_and_serve_nobody(UNUSED void **state)
{
    start(4, 0.05, 40);
    pass(60);
    rig.run_s = 3600;
    pass(4);
    assert_stays("hung_tasks", 400);
    assert_int_equal(rig.diagnosis.findings[0].severity, SEVERITY_CRITICAL);
    assert_true(isinf(rig.diagnosis.symptoms.drain_s));
}

static void a_queue_that_never_fills_is_found_in_seconds(UNUSED void **state)
{
    start(5, 0.1, 100);
    rig.settings.pool.max = 20;
    pass(2);
    assert_stays("max_never_reached", 120);
}

#define rig_test(test) cmocka_unit_test_teardown(test, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(drain_time_allows_for_what_keeps_arriving),
        rig_test(a_missed_sample_adds_no_capacity),
        rig_test(a_pool_that_keeps_up_has_no_finding),
        rig_test(overload_shows_in_seconds_and_its_advice_ends_it),
        rig_test(a_burst_passes_when_it_was_said_to),
        rig_test(bursts_that_keep_coming_are_overload),
        rig_test(slow_arrivals_overload_slower_tasks),
        rig_test(a_slowdown_is_not_blamed_on_the_load),
        rig_test(threads_that_did_not_help_are_taken_back),
        rig_test(hung_threads_explain_the_queue_and_serve_nobody),
        rig_test(a_queue_that_never_fills_is_found_in_seconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
