#include "common/clock.h"
#include "daemon/observe/damper.h"
#include "tests/unit/common/testing.h"

/* A step a second; # is trouble. The answer has F where it fires and R where it is resolved. */
static void assert_news(struct damping damping, const char *trouble, const char *expected)
{
    struct damper damper = {0};
    struct buffer told = {0};
    for (int64_t i = 0; trouble[i]; i++)
        buffer_append(&told, &".FR"[damper_step(&damper, damping, trouble[i] == '#', i * SECOND)],
                      1);
    assert_written(&told, expected);
}

static void trouble_must_last(UNUSED void **state)
{
    assert_news((struct damping){2 * SECOND, 0, NEVER}, "##.##.####.", "........F.R");
}

static void flickering_is_one_alert(UNUSED void **state)
{
    assert_news((struct damping){0, 2 * SECOND, NEVER}, ".#.#..#....#", ".F.......R.F");
}

static void an_alert_that_goes_on_is_repeated(UNUSED void **state)
{
    assert_news((struct damping){0, 2 * SECOND, 3 * SECOND}, "######.#...", "F..F...F..R");
}

static void a_day_of_noise_gives_few_messages_and_ends_resolved(UNUSED void **state)
{
    struct damping damping = {0, 30 * SECOND, HOUR};
    struct damper damper = {0};
    unsigned told[3] = {0};
    for (int64_t second = 0; second < 24 * 3600 + 60; second++)
        told[damper_step(&damper, damping, second < 24 * 3600 && second % 20 < 3,
                         second * SECOND)]++;
    assert_int_equal(told[NEWS_FIRING], 24);
    assert_int_equal(told[NEWS_RESOLVED], 1);
    assert_true(damper_is_at_rest(&damper));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trouble_must_last),
        cmocka_unit_test(flickering_is_one_alert),
        cmocka_unit_test(an_alert_that_goes_on_is_repeated),
        cmocka_unit_test(a_day_of_noise_gives_few_messages_and_ends_resolved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
