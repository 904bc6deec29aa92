/* The autoscaler's rules, on figures without chance in them. */
#include "daemon/registry/sizer.h"
#include "tests/unit/common/testing.h"

#define RUN_NS (10 * MILLISECOND)

struct rig {
    struct settings wanted;
    struct sizer sizer;
    struct figures figures;
    struct governor_wait wait;
    int64_t now_ns;
};

static uint32_t core_of(const struct rig *rig)
{
    return sizer_current(&rig->sizer).core;
}

static void observe(struct rig *rig)
{
    sizer_observe(&rig->sizer, &rig->figures, rig->now_ns);
    rig->wait = sizer_advance(&rig->sizer, rig->now_ns);
}

static void request(struct rig *rig, bool force)
{
    sizer_request(&rig->sizer, &rig->wanted, force, rig->now_ns);
    rig->wait = sizer_advance(&rig->sizer, rig->now_ns);
}

static void set_core(struct rig *rig, uint32_t core)
{
    rig->wanted.pool.core = core;
    request(rig, false);
}

static struct rig start(uint32_t core, uint32_t max)
{
    struct rig rig = {.wanted = {
                          .pool = {.core = core, .max = max},
                          .cooldown_ns = 30 * SECOND,
                          .autoscale = {.on = true, .min = 2, .target_wait_ns = 50 * MILLISECOND},
                      }};
    sizer_init(&rig.sizer, &rig.wanted, 0);
    observe(&rig);
    return rig;
}

/* Offers tasks for `load` threads. Those that the pool cannot take are rejected. */
static void run(struct rig *rig, uint64_t load, int seconds)
{
    struct figures *figures = &rig->figures;
    for (int i = 0; i < seconds; i++) {
        figures->threads = core_of(rig);
        figures->active = MIN(load, figures->threads);
        uint64_t tasks = figures->active * SECOND / RUN_NS;
        figures->succeeded += tasks;
        figures->rejected_capacity += load * SECOND / RUN_NS - tasks;
        histogram_record(&figures->run_time, RUN_NS, tasks);
        rig->now_ns += SECOND;
        observe(rig);
    }
}

static void it_rises_in_seconds_and_falls_after_5_minutes(UNUSED void **state)
{
    struct rig rig = start(2, 100);
    assert_null(sizer_reason(&rig.sizer));
    run(&rig, 40, 3);
    uint32_t high = core_of(&rig);
    assert_in_range(high, 41, 50);
    assert_string_equal(sizer_reason(&rig.sizer), "the load rose");
    run(&rig, 20, 120);
    run(&rig, 5, 179);
    assert_int_equal(core_of(&rig), high);
    run(&rig, 5, 90);
    assert_in_range(core_of(&rig), 21, 26);
    run(&rig, 5, 120);
    assert_in_range(core_of(&rig), 6, 8);
    assert_string_equal(sizer_reason(&rig.sizer), "the load fell for 5 minutes");
    run(&rig, 12, 1);
    assert_true(core_of(&rig) > 12);
    assert_int_equal(sizer_target(&rig.sizer).core, 2);
}

static void it_stays_put_inside_the_dead_band(UNUSED void **state)
{
    struct rig rig = start(100, 1000);
    run(&rig, 200, 600);
    uint32_t core = core_of(&rig);
    run(&rig, 215, 600);
    assert_int_equal(core_of(&rig), core);
    run(&rig, 185, 600);
    assert_int_equal(core_of(&rig), core);
    run(&rig, 170, 600);
    assert_true(core_of(&rig) < core);
}

static void it_stays_between_min_and_max_and_max_wins(UNUSED void **state)
{
    struct rig rig = start(0, 21);
    assert_int_equal(core_of(&rig), 2);
    run(&rig, 100, 10);
    assert_int_equal(core_of(&rig), 21);
    assert_string_equal(sizer_reason(&rig.sizer), "the load needs more than max");
    rig.wanted.autoscale.min = 20;
    request(&rig, false);
    run(&rig, 0, 400);
    assert_int_equal(core_of(&rig), 20);
    rig.wanted.pool.max = 5;
    request(&rig, false);
    run(&rig, 0, 5);
    assert_int_equal(core_of(&rig), 5);
}

static void it_obeys_max_step_and_cooldown(UNUSED void **state)
{
    struct rig rig = start(2, 100);
    rig.wanted.max_step = 3;
    rig.wanted.cooldown_ns = 10 * MINUTE;
    request(&rig, false);
    run(&rig, 40, 600);
    assert_int_equal(core_of(&rig), 5);
    assert_string_equal(sizer_reason(&rig.sizer), "limited by max_step");
    run(&rig, 40, 1);
    assert_int_equal(core_of(&rig), 8);
    run(&rig, 0, 599);
    assert_int_equal(core_of(&rig), 8);
    run(&rig, 0, 600);
    assert_int_equal(core_of(&rig), 5);
    run(&rig, 0, 1);
    assert_int_equal(core_of(&rig), 2);
}

static void it_carries_on_from_the_core_that_a_person_sets(UNUSED void **state)
{
    struct rig rig = start(2, 100);
    set_core(&rig, 4);
    run(&rig, 40, 5);
    set_core(&rig, 10); /* down from the autoscaler's, but up from the last request */
    assert_int_equal(core_of(&rig), 10);
    set_core(&rig, 80);
    run(&rig, 5, 299);
    assert_int_equal(core_of(&rig), 80);
    run(&rig, 5, 31);
    assert_true(core_of(&rig) < 15);
    set_core(&rig, 90); /* just after the autoscaler went down */
    assert_int_equal(core_of(&rig), 90);
}

static void it_works_on_while_a_request_is_held(UNUSED void **state)
{
    struct rig rig = start(2, 100);
    set_core(&rig, 8);
    set_core(&rig, 4);
    run(&rig, 40, 29);
    assert_true(core_of(&rig) > 40);
    assert_int_equal(rig.wait.until_ns, 30 * SECOND);
    run(&rig, 40, 1);
    assert_int_equal(core_of(&rig), 4);
}

static void only_a_word_on_core_takes_it_back(UNUSED void **state)
{
    struct rig rig = start(4, 100);
    run(&rig, 40, 5);
    uint32_t high = core_of(&rig);
    rig.wanted.pool.max = 200;
    request(&rig, true);
    assert_int_equal(core_of(&rig), high);
    sizer_return_core(&rig.sizer);
    request(&rig, false);
    assert_int_equal(core_of(&rig), 4);
}

static void turned_off_it_steps_back_to_the_stated_core(UNUSED void **state)
{
    struct rig rig = start(4, 20);
    run(&rig, 40, 5);
    rig.wanted.autoscale.on = false;
    rig.wanted.max_step = 10;
    request(&rig, false);
    assert_int_equal(core_of(&rig), 10);
    assert_int_equal(rig.wait.until_ns, rig.now_ns + 30 * SECOND);
    run(&rig, 40, 30);
    assert_int_equal(core_of(&rig), 4);
    assert_null(sizer_reason(&rig.sizer));
}

static void counters_may_restart(UNUSED void **state)
{
    struct rig rig = start(2, 1000);
    run(&rig, 10, 60);
    uint32_t core = core_of(&rig);
    rig.figures = (struct figures){0};
    run(&rig, 10, 60);
    assert_int_equal(core_of(&rig), core);
    run(&rig, 25, 2);
    assert_true(core_of(&rig) > 25);
}

static void waits_for_something_else_add_no_threads(UNUSED void **state)
{
    struct rig rig = start(4, 100);
    for (int i = 0; i < 60; i++) {
        histogram_record(&rig.figures.queue_wait, MINUTE, 100);
        rig.figures.rejected_capacity += 10000;
        run(&rig, 1, 1);
    }
    assert_int_equal(core_of(&rig), 4);
}

static void an_idle_pool_comes_to_rest_and_wakes_after_a_gap(UNUSED void **state)
{
    struct rig rig = start(2, 100);
    run(&rig, 10, 10);
    run(&rig, 0, 290);
    assert_false(sizer_is_at_rest(&rig.sizer));
    run(&rig, 0, 120);
    assert_true(sizer_is_at_rest(&rig.sizer));
    assert_int_equal(core_of(&rig), 2);

    struct rig watched = rig;
    run(&watched, 0, 3600);
    rig.now_ns += HOUR;
    for (int i = 0; i < 5; i++) {
        run(&rig, 30, 1);
        run(&watched, 30, 1);
        assert_int_equal(core_of(&rig), core_of(&watched));
        assert_false(sizer_is_at_rest(&rig.sizer));
    }
    assert_true(core_of(&rig) > 30);
}

static uint64_t any_figure(void)
{
    return ((uint64_t)lrand48() << 32 | lrand48()) >> lrand48() % 64;
}

static void observe_nonsense(struct rig *rig)
{
    struct figures *figures = &rig->figures;
    uint64_t *fields[] = {&figures->threads,
                          &figures->active,
                          &figures->queued,
                          &figures->oldest_wait_ns,
                          &figures->succeeded,
                          &figures->rejected_capacity,
                          &figures->run_time.count,
                          &figures->run_time.sum_ns,
                          &figures->queue_wait.count,
                          &figures->queue_wait.sum_ns,
                          figures->queue_wait.buckets + 20};
    *fields[lrand48() % COUNT_OF(fields)] = any_figure();
    rig->now_ns += lrand48() % 3 * SECOND;
    observe(rig);
}

static void request_at_random(struct rig *rig, struct rig *plain)
{
    bool force = lrand48() % 8 == 0;
    rig->wanted.pool.max = 1 + lrand48() % 60;
    rig->wanted.pool.core = lrand48() % (rig->wanted.pool.max + 1);
    plain->wanted.pool = rig->wanted.pool;
    request(rig, force);
    request(plain, force);
}

/* Beside a sizer without autoscale that gets the same requests. */
static void no_figures_disturb_peoples_requests_or_bounds(UNUSED void **state)
{
    seed_random();
    struct rig rig = start(4, 50), plain = rig;
    plain.wanted.autoscale.on = false;
    request(&plain, false);
    for (int i = 0; i < 50000; i++) {
        if (i / 500 % 2) {
            observe_nonsense(&rig);
        } else {
            rig.figures = i % 500 ? rig.figures : (struct figures){0};
            run(&rig, i / 100 % 7 * 8, 1);
        }
        uint32_t stated = core_of(&plain);
        plain.now_ns = rig.now_ns;
        observe(&plain);
        if (lrand48() % 50 == 0)
            request_at_random(&rig, &plain);
        struct sizes sizes = sizer_current(&rig.sizer);
        assert_int_equal(rig.wait.until_ns, plain.wait.until_ns);
        assert_int_equal(sizes.max, sizer_current(&plain.sizer).max);
        assert_in_range(sizes.core, MIN(2, sizes.max), sizes.max);
        if (core_of(&plain) != stated && core_of(&plain) >= 2)
            assert_int_equal(sizes.core, core_of(&plain));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_rises_in_seconds_and_falls_after_5_minutes),
        cmocka_unit_test(it_stays_put_inside_the_dead_band),
        cmocka_unit_test(it_stays_between_min_and_max_and_max_wins),
        cmocka_unit_test(it_obeys_max_step_and_cooldown),
        cmocka_unit_test(it_carries_on_from_the_core_that_a_person_sets),
        cmocka_unit_test(it_works_on_while_a_request_is_held),
        cmocka_unit_test(only_a_word_on_core_takes_it_back),
        cmocka_unit_test(turned_off_it_steps_back_to_the_stated_core),
        cmocka_unit_test(counters_may_restart),
        cmocka_unit_test(waits_for_something_else_add_no_threads),
        cmocka_unit_test(an_idle_pool_comes_to_rest_and_wakes_after_a_gap),
        cmocka_unit_test(no_figures_disturb_peoples_requests_or_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
