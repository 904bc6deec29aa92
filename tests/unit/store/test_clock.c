/* The store's clock, with a wall clock that this program can move. */
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/unit/store/harness.h"

static atomic_long wall_shift_s;

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME)
        time->tv_sec += wall_shift_s;
    return result;
}

/* The offsets are worked out from two readings, between which a busy machine may pause. */
static void assert_near(int64_t ms, int64_t expected_ms)
{
    assert_in_range(llabs(ms - expected_ms), 0, 5000);
}

static void it_ignores_jumps_and_carries_on_after_a_restart(void **state)
{
    struct harness *h = *state;
    struct store_clock start = store_clock(h->store);
    assert_near(start.wall_offset_ms, 0);
    assert_near(clock_now_ns() / MILLISECOND + start.monotonic_offset_ms, clock_wall_ms());
    for (const long *shift_s = (const long[]){86400, -3600, 0}; *shift_s; shift_s++) {
        wall_shift_s = *shift_s;
        assert_near(store_clock(h->store).monotonic_offset_ms, start.monotonic_offset_ms);
        run_ok(h, fetch_op(h, 1)); /* the kernel does not announce this kind of jump */
        reopen(h);
        assert_near(store_clock(h->store).wall_offset_ms, -*shift_s * 1000);
        assert_near(store_clock(h->store).monotonic_offset_ms, start.monotonic_offset_ms);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {STORE_TEST(it_ignores_jumps_and_carries_on_after_a_restart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
