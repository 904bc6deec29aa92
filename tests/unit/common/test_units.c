#include "common/clock.h"
#include "common/units.h"
#include "tests/unit/common/testing.h"

#define REFUSED (-1)

struct reading {
    const char *text;
    int64_t value;
};

static void check(bool (*parse)(const char *, uint64_t *), const struct reading *readings)
{
    for (; readings->text; readings++) {
        uint64_t value = REFUSED;
        bool valid = parse(readings->text, &value);
        if (valid != (readings->value != REFUSED) || (int64_t)value != readings->value)
            fail_msg("\"%s\" was read as %lld", readings->text, (long long)value);
    }
}

static bool parse_duration(const char *text, uint64_t *ns)
{
    return units_parse_duration(text, (int64_t *)ns);
}

static void counts(UNUSED void **state)
{
    check(units_parse_count, (struct reading[]){{"0", 0},
                                                {" 1_000 ", 1000},
                                                {"+4.0", 4},
                                                {"010", 10},
                                                {"", REFUSED},
                                                {"-1", REFUSED},
                                                {"1.5", REFUSED},
                                                {"1.000", REFUSED},
                                                {"1,000", REFUSED},
                                                {"1_", REFUSED},
                                                {"18446744073709551616", REFUSED},
                                                {0}});
}

static void durations(UNUSED void **state)
{
    check(parse_duration, (struct reading[]){{"1.5s", 1500 * MILLISECOND},
                                             {"1h 30m", 90 * MINUTE},
                                             {"2 Days", 48 * HOUR},
                                             {"250µs", 250 * MICROSECOND},
                                             {"0s", 0},
                                             {"0.1ns", 1},
                                             {"30", REFUSED},
                                             {"1M", REFUSED},
                                             {"1s1h", REFUSED},
                                             {"1,5s", REFUSED},
                                             {"-1s", REFUSED},
                                             {"999999999d", REFUSED},
                                             {0}});
}

static void sizes(UNUSED void **state)
{
    check(units_parse_size, (struct reading[]){{"512", 512},
                                               {"10 MB", 10000000},
                                               {"64mib", 64 * MIB},
                                               {"1.5G", 1536 * MIB},
                                               {"1.5", REFUSED},
                                               {"MB", REFUSED},
                                               {"1MB 2", REFUSED},
                                               {"99999999TiB", REFUSED},
                                               {0}});
}

static void what_is_written_reads_back(UNUSED void **state)
{
    static const int64_t scales[] = {1, 1000, KIB, MIB, MILLISECOND, SECOND, MINUTE, HOUR};
    seed_random();
    for (int round = 0; round < 5000; round++) {
        uint64_t value = lrand48() % 100000 * scales[lrand48() % COUNT_OF(scales)];
        struct buffer duration = {0}, size = {0};
        units_format_duration(&duration, value);
        units_format_size(&size, value);
        check(parse_duration, (struct reading[]){{buffer_string(&duration), value}, {0}});
        check(units_parse_size, (struct reading[]){{buffer_string(&size), value}, {0}});
        buffer_free(&duration);
        buffer_free(&size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts),
        cmocka_unit_test(durations),
        cmocka_unit_test(sizes),
        cmocka_unit_test(what_is_written_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
