#include "common/settings_layer.h"
#include "tests/unit/common/testing.h"

#define CPUS 8

/* Sets key=value lines on top of a built-in type, or of nothing. */
static struct settings_layer layer_of(const char *type, const char *lines)
{
    struct settings_layer layer = {0};
    struct buffer error = {0};
    if (type)
        assert_non_null(settings_layer_builtin(&layer, type));
    char *copy = strdup(lines), *rest = copy;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *key = strsep(&line, "=");
        if (!settings_layer_set(&layer, key, line, &error))
            fail_msg("%s", buffer_string(&error));
    }
    free(copy);
    return layer;
}

static struct settings resolve(const char *type, const char *lines)
{
    struct settings_layer layer = layer_of(type, lines);
    return settings_layer_resolve(&layer, CPUS, true);
}

static void every_default_is_valid(UNUSED void **state)
{
    for (const struct setting *s = settings_table; s < settings_table + SETTING_IDS; s++) {
        struct setting_value value;
        struct buffer error = {0};
        if (!setting_parse(s, s->initial, &value, &error))
            fail_msg("%s", buffer_string(&error));
        assert_non_null(s->help);
    }
}

static void threads_follow_n_and_the_newer_word(UNUSED void **state)
{
    static const struct {
        const char *type, *lines;
        uint32_t core, max;
    } cases[] = {
        {NULL, "", 8, 8},
        {"cpu", "", 9, 9},
        {"IO", "", 16, 32},
        {"burst", "", 0, 64},
        {NULL, "core=0", 0, 1},
        {NULL, "core=1.5 * n", 12, 12},
        {NULL, "core=N/3", 2, 2},
        {NULL, "core=2N - 1", 15, 15},
        {NULL, "core=1+N", 9, 9},
        {NULL, "core=N-20", 0, 1},
        {"io", "max=2", 2, 2},
        {"io", "core=40", 40, 40},
        {NULL, "core=6\nmax=3", 3, 3},
        {NULL, "max=3\ncore=6", 6, 6},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pool_settings pool = resolve(cases[i].type, cases[i].lines).pool;
        if (pool.core != cases[i].core || pool.max != cases[i].max)
            fail_msg("case %zu gave %u and %u", i, pool.core, pool.max);
    }
}

static void groups_and_words(UNUSED void **state)
{
    assert_int_equal(resolve(NULL, "").breaker.failures, 0);
    assert_int_equal(resolve(NULL, "breaker.probe=1s").breaker.failures, 20);
    assert_int_equal(resolve(NULL, "breaker.failures=3\nbreaker=none").breaker.failures, 0);
    assert_false(resolve(NULL, "").retry_stated);
    assert_true(resolve(NULL, "retry.backoff=2s").retry_stated);
    assert_int_equal(resolve(NULL, "retry=false").retry.attempts, 1);
    assert_int_equal(resolve(NULL, "retry.attempts=Forever").retry.attempts, RETRY_FOREVER);
    assert_int_equal(resolve(NULL, "rate=0.5/s").rate.period_ns, 2 * SECOND);
    assert_int_equal(resolve(NULL, "rate=100 per minute").rate.starts, 100);
    assert_int_equal(resolve(NULL, "rate=5/10m").rate.period_ns, 10 * MINUTE);
}

static void autoscale_is_a_group_for_both_kinds_of_executor(UNUSED void **state)
{
    assert_false(resolve(NULL, "").autoscale.on);
    assert_false(resolve(NULL, "autoscale.min=3\nautoscale=none").autoscale.on);
    assert_int_equal(resolve(NULL, "autoscale=true").autoscale.min, 2);
    struct settings_layer layer = layer_of("io", "autoscale.min=N/2");
    for (int hosted = 0; hosted <= 1; hosted++) {
        struct settings settings = settings_layer_resolve(&layer, CPUS, hosted);
        assert_true(settings.autoscale.on);
        assert_int_equal(settings.autoscale.min, 4);
        assert_int_equal(settings.autoscale.target_wait_ns, 50 * MILLISECOND);
    }
}

static void a_layer_travels_as_text_with_n_open(UNUSED void **state)
{
    struct settings_layer sent = layer_of("burst", "core=N/2+1\nrate=3/2m\nbreaker.probe=1.5s\n"
                                                   "breaker=none\nkeep_bytes=10 MB\ntimeout=none");
    struct buffer text = {0};
    settings_layer_format(&text, &sent);
    struct settings_layer received = layer_of(NULL, buffer_string(&text));
    buffer_free(&text);
    for (enum setting_id id = 0; id < SETTING_IDS; id++)
        assert_false(settings_layer_differs(&sent, &received, id));
    assert_true(received.core_is_newer);
    assert_int_equal(settings_layer_resolve(&received, 64, false).pool.core, 33);
    assert_true(settings_layer_differs(&sent, &(struct settings_layer){0}, SETTING_CORE));
}

static void refusals_name_the_fix(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"cor", "1", "did you mean core?"},
        {"max_threads", "1", "did you mean max?"},
        {"max", "0", "from 1 to 100000"},
        {"core", "N*N", "N, 2N or N+1"},
        {"core", "N/0", "N, 2N or N+1"},
        {"keep_alive", "30", "with a unit"},
        {"queue", "unbounded", "until memory runs out"},
        {"backlog", "-1", "until disk space runs out"},
        {"order", "fiof", "did you mean fifo?"},
        {"prestart", "", "has no value"},
        {"rate", "100", "100/s"},
        {"rate", "1/0s", "100/s"},
        {"order", "\x1b[2J", "\\x1b[2J"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct settings_layer layer = {0};
        struct buffer error = {0};
        assert_false(settings_layer_set(&layer, cases[i][0], cases[i][1], &error));
        assert_contains(buffer_string(&error), cases[i][2]);
        assert_null(memchr(layer.stated, true, sizeof layer.stated));
        buffer_free(&error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_default_is_valid),
        cmocka_unit_test(threads_follow_n_and_the_newer_word),
        cmocka_unit_test(groups_and_words),
        cmocka_unit_test(autoscale_is_a_group_for_both_kinds_of_executor),
        cmocka_unit_test(a_layer_travels_as_text_with_n_open),
        cmocka_unit_test(refusals_name_the_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
