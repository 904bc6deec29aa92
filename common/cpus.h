/* N: how many CPUs this process can keep busy. */
#pragma once

#include <stdint.h>

/* The lower of the process's affinity and its cgroup quota, and at least 1. */
uint32_t cpus_usable(void);

/* The tightest CPU quota, rounded up, on a process's cgroup (v1 or v2) and those above it, or
 * UINT32_MAX. Takes the paths of its "cgroup" and "mountinfo" files in /proc. */
uint32_t cpus_quota(const char *cgroup_file, const char *mountinfo_file);
