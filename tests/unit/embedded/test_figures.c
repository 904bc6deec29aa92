/* Histograms, the text of figures, and the sampling of timings. */
#include "tests/unit/embedded/rig.h"

static void a_duration_goes_into_the_first_bucket_that_holds_it(void **state UNUSED)
{
    struct histogram values = {0};
    for (size_t i = 0; i + 1 < HISTOGRAM_BUCKETS; i++) {
        histogram_record(&values, histogram_bounds_ns[i], 1);
        histogram_record(&values, histogram_bounds_ns[i] + 1, 2);
    }
    histogram_record(&values, -5, 2);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        assert_int_equal(values.buckets[i], i + 1 < HISTOGRAM_BUCKETS ? 3 : 2);
    assert_int_equal(values.count, 3 * HISTOGRAM_BUCKETS - 1);
    assert_int_equal(histogram_quantile(&values, 1), HOUR);
}

static void quantiles_and_differences(void **state UNUSED)
{
    struct histogram earlier = {0}, later = {0};
    assert_int_equal(histogram_quantile(&earlier, 0.5), 0);
    histogram_record(&earlier, MICROSECOND, 90);
    histogram_record(&later, 90 * MILLISECOND, 10);
    histogram_add(&later, &earlier);
    assert_int_equal(histogram_quantile(&later, 0.45), 5 * MICROSECOND);
    assert_int_equal(histogram_quantile(&later, 0.95) / MILLISECOND, 88);

    struct histogram all = later;
    histogram_subtract(&later, &earlier);
    assert_int_equal(later.count, 10);
    assert_int_equal(later.sum_ns, 900 * MILLISECOND);
    assert_int_equal(histogram_quantile(&later, 0) / MILLISECOND, 88);
    histogram_subtract(&earlier, &all);
    assert_memory_equal(&earlier, &(struct histogram){0}, sizeof earlier);
}

static void a_quantile_is_within_13_percent(void **state UNUSED)
{
    for (int64_t ns = 10 * MICROSECOND + 1; ns <= HOUR; ns += ns / 200) {
        struct histogram values = {0};
        histogram_record(&values, 0, 50);
        histogram_record(&values, ns, 49);
        histogram_record(&values, NEVER, 1);
        assert_in_range(histogram_quantile(&values, 0.51), ns * 87 / 100, ns * 113 / 100);
        assert_in_range(histogram_quantile(&values, 0.98), ns * 87 / 100, ns * 113 / 100);
    }
}

static struct figures example(size_t busy)
{
    struct figures figures = {.busy_count = busy};
    for (size_t i = 0; i < FIGURES_FIELDS; i++)
        *(uint64_t *)((char *)&figures + figures_fields[i].offset) = 100 + i;
    histogram_record(&figures.queue_wait, SECOND, 3);
    histogram_record(&figures.run_time, NEVER, 2);
    for (size_t i = 0; i < busy; i++)
        figures.busy[i] = (struct busy_thread){(int32_t)i + 1, (int64_t)i * HOUR};
    return figures;
}

static void figures_read_back_as_written(void **state UNUSED)
{
    struct figures written = example(FIGURES_MOST_BUSY), read;
    struct buffer text = {0};
    figures_format(&text, &written);
    assert_true(figures_parse((struct slice){text.data, text.size}, &read));
    assert_memory_equal(&read, &written, offsetof(struct figures, busy));
    assert_int_equal(read.deadlocks, 114);
    assert_int_equal(read.busy[511].id, 512);
    assert_int_equal(read.busy[511].run_ns, 511 * HOUR);

    buffer_append_string(&text, "busy 1 1\n");
    assert_false(figures_parse((struct slice){text.data, text.size}, &read));
    buffer_free(&text);
}

static void numbers_must_be_plain_and_in_range(void **state UNUSED)
{
    struct figures figures = example(0);
    struct buffer valid = {0};
    figures_format(&valid, &figures);
    const char *numbers[] = {"9223372036854775807",
                             "9223372036854775808",
                             "18446744073709551617",
                             "-1",
                             "+1",
                             "01",
                             "",
                             " 1",
                             "1 ",
                             "1.5"};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct buffer text = {0};
        buffer_printf(&text, "threads %s%s", numbers[i], strchr(buffer_string(&valid), '\n'));
        assert_int_equal(figures_parse((struct slice){text.data, text.size}, &figures), i == 0);
        assert_int_equal(figures.threads, INT64_MAX);
        buffer_free(&text);
    }
    buffer_free(&valid);
}

static void whatever_is_accepted_is_what_would_be_written(void **state UNUSED)
{
    seed_random();
    struct figures figures = example(3), read;
    struct buffer valid = {0};
    figures_format(&valid, &figures);
    int accepted = 0;
    for (int round = 0; round < 5000; round++) {
        size_t size = round % 2 ? valid.size : 1 + (size_t)lrand48() % valid.size;
        char *text = memcpy(malloc(size), valid.data, size);
        text[(size_t)lrand48() % size] = "019 \n-x"[lrand48() % 8];
        if (figures_parse((struct slice){text, size}, &read)) {
            struct buffer again = {0};
            figures_format(&again, &read);
            assert_int_equal(again.size, size);
            assert_memory_equal(again.data, text, size);
            buffer_free(&again);
            accepted++;
        }
        free(text);
    }
    assert_in_range(accepted, 1, 2500);
    buffer_free(&valid);
}

static void adding_sums_all_but_the_oldest_wait(void **state UNUSED)
{
    struct figures total = example(1), part = example(2);
    part.oldest_wait_ns = 500;
    part.failed = INT64_MAX;
    figures_add(&total, &part);
    assert_int_equal(total.threads, 200);
    assert_int_equal(total.oldest_wait_ns, 500);
    assert_int_equal(total.failed, INT64_MAX);
    assert_int_equal(total.queue_wait.count, 6);
    assert_int_equal(total.busy_count, 1);
}

static void sampling_times_few_tasks_and_keeps_their_number(void **state UNUSED)
{
    struct sampler sampler = {0};
    uint64_t timed = 0, weights = 0;
    for (int64_t i = 0; i < 1000000; i++) {
        uint32_t weight = sampler_weight(&sampler, NULL, i / 50000);
        timed += weight > 0;
        weights += weight;
    }
    assert_in_range(timed, 1, 50000);
    assert_in_range(weights, 970000, 1030000);
    for (int64_t i = 0; i < 1000; i++)
        assert_int_equal(sampler_weight(&sampler, NULL, 100 + i / 10), 1);
    for (int i = 0; i < 10000; i++) {
        sampler_weight(&sampler, NULL, 200);
        if (i % 1000 == 0)
            assert_int_equal(sampler_weight(&sampler, "another pool", 200), 1);
    }
}

static size_t shelved_batches(void)
{
    pthread_mutex_lock(&rig.pool->spares.lock);
    size_t count = rig.pool->spares.count;
    pthread_mutex_unlock(&rig.pool->spares.lock);
    return count;
}

static int do_nothing(void *argument UNUSED)
{
    return 0;
}

static void a_flood_is_counted_exactly_and_its_records_are_given_back(void **state UNUSED)
{
    const struct executor_job job = {.run = do_nothing};
    const uint64_t flood = 5000;
    open_alone("core=1 max=1 queue=5000");
    struct probe *first = start(new_gated(NULL));
    for (uint64_t i = 0; i < flood; i++)
        assert_code(executor_pool_submit(rig.pool, &job, NULL), OK);
    assert_code(executor_pool_submit(rig.pool, &job, NULL), BUSY);
    assert_int_equal(figures_now()->queued, flood);
    assert_in_range(figures_now()->oldest_wait_ns, 1, MINUTE);
    open_gate(first);
    EVENTUALLY(status_now().active == 0);
    assert_int_equal(figures_now()->submitted, flood + 1);
    assert_int_equal(figures_now()->succeeded, flood + 1);
    EVENTUALLY(shelved_batches() == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_duration_goes_into_the_first_bucket_that_holds_it),
        cmocka_unit_test(quantiles_and_differences),
        cmocka_unit_test(a_quantile_is_within_13_percent),
        cmocka_unit_test(figures_read_back_as_written),
        cmocka_unit_test(numbers_must_be_plain_and_in_range),
        cmocka_unit_test(whatever_is_accepted_is_what_would_be_written),
        cmocka_unit_test(adding_sums_all_but_the_oldest_wait),
        cmocka_unit_test(sampling_times_few_tasks_and_keeps_their_number),
        RIG_TEST(a_flood_is_counted_exactly_and_its_records_are_given_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
