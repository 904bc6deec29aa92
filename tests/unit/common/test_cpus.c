#include <sched.h>

#include "common/cpus.h"
#include "tests/unit/common/testing.h"

static void v2_takes_the_tightest_ancestor(UNUSED void **state)
{
    write_file("mounts", "1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:2 / v2 rw - cgroup2 none rw\n");
    write_file("cgroup", "0::/a/b\n");
    make_folder("v2");
    make_folder("v2/a");
    make_folder("v2/a/b");
    write_file("v2/a/b/cpu.max", "max 100000\n");
    assert_int_equal(cpus_quota("cgroup", "mounts"), UINT32_MAX);
    write_file("v2/a/b/cpu.max", "800000 100000\n");
    write_file("v2/a/cpu.max", "250000 100000\n");
    assert_int_equal(cpus_quota("cgroup", "mounts"), 3);
}

static void v1_is_found_in_a_container(UNUSED void **state)
{
    write_file("mounts", "2 1 0:2 /docker/x set rw - cgroup cgroup rw,cpuset\n"
                         "3 1 0:3 /docker/x v1 rw shared:1 - cgroup cgroup rw,cpu,cpuacct\n");
    write_file("cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/x\n");
    make_folder("v1");
    write_file("v1/cpu.cfs_period_us", "100000\n");
    write_file("v1/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cpus_quota("cgroup", "mounts"), UINT32_MAX);
    write_file("v1/cpu.cfs_quota_us", "50000\n");
    assert_int_equal(cpus_quota("cgroup", "mounts"), 1);
    assert_int_equal(cpus_quota("cgroup", "missing"), UINT32_MAX);
}

static void affinity_limits_n(UNUSED void **state)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(cpus_usable(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(v2_takes_the_tightest_ancestor),
        scratch_test(v1_is_found_in_a_container),
        cmocka_unit_test(affinity_limits_n),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
