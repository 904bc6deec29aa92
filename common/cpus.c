#include "common/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/macros.h"

#define NO_QUOTA UINT32_MAX
#define MOST_KERNEL_CPUS 8192

/* A mounted hierarchy that can hold CPU quotas. */
struct hierarchy {
    const char *root; /* the cgroup that shows at the mount point */
    const char *mount_point;
    bool v2;
};

static bool lists_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ",\n"));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* The number in the given column of a one-line file; 0 if there is none, as for "max". */
static long long read_number(const char *folder, const char *name, int column)
{
    char path[PATH_MAX], line[64];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    while (column--)
        strsep(&rest, " ");
    return rest ? strtoll(rest, NULL, 10) : 0;
}

static uint32_t folder_quota(const char *folder, bool v2)
{
    long long quota = read_number(folder, v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0)
        return NO_QUOTA;
    long long period = read_number(folder, v2 ? "cpu.max" : "cpu.cfs_period_us", v2);
    return period > 0 ? MIN((quota - 1) / period + 1, NO_QUOTA) : NO_QUOTA;
}

static uint32_t tightest_quota(const struct hierarchy *hierarchy, const char *cgroup)
{
    size_t root_size = strcmp(hierarchy->root, "/") == 0 ? 0 : strlen(hierarchy->root);
    char folder[PATH_MAX];
    if (strncmp(cgroup, hierarchy->root, root_size) != 0 || !strchr("/", cgroup[root_size]) ||
        snprintf(folder, sizeof folder, "%s%s", hierarchy->mount_point, cgroup + root_size) >=
            (int)sizeof folder)
        return NO_QUOTA;
    uint32_t tightest = NO_QUOTA;
    char *below_mount = folder + strlen(hierarchy->mount_point);
    for (char *end = strchr(folder, '\0'); end; end = strrchr(below_mount, '/')) {
        *end = '\0';
        uint32_t quota = folder_quota(folder, hierarchy->v2);
        tightest = MIN(tightest, quota);
    }
    return tightest;
}

/* ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS... - TYPE SOURCE SUPER-OPTIONS */
static bool parse_mount(char *line, struct hierarchy *hierarchy)
{
    char *tail = strstr(line, " - cgroup");
    if (!tail)
        return false;
    hierarchy->v2 = tail[strlen(" - cgroup")] == '2';
    if (!hierarchy->v2 && !lists_cpu(strrchr(tail, ' ') + 1))
        return false;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    hierarchy->root = strsep(&line, " ");
    hierarchy->mount_point = strsep(&line, " ");
    return hierarchy->mount_point;
}

/* ID:CONTROLLERS:PATH. Returns the path if the line is about this hierarchy. */
static const char *parse_membership(char *line, const struct hierarchy *hierarchy)
{
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line || !(hierarchy->v2 ? !*controllers : lists_cpu(controllers)))
        return NULL;
    return strsep(&line, "\n");
}

static uint32_t hierarchy_quota(const struct hierarchy *hierarchy, const char *cgroup_file)
{
    FILE *file = fopen(cgroup_file, "re");
    if (!file)
        return NO_QUOTA;
    char line[PATH_MAX];
    const char *cgroup = NULL;
    while (!cgroup && fgets(line, sizeof line, file))
        cgroup = parse_membership(line, hierarchy);
    fclose(file);
    return cgroup ? tightest_quota(hierarchy, cgroup) : NO_QUOTA;
}

uint32_t cpus_quota(const char *cgroup_file, const char *mountinfo_file)
{
    FILE *mounts = fopen(mountinfo_file, "re");
    if (!mounts)
        return NO_QUOTA;
    uint32_t tightest = NO_QUOTA;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, mounts) > 0;) {
        struct hierarchy hierarchy;
        if (!parse_mount(line, &hierarchy))
            continue;
        uint32_t quota = hierarchy_quota(&hierarchy, cgroup_file);
        tightest = MIN(tightest, quota);
    }
    free(line);
    fclose(mounts);
    return tightest;
}

uint32_t cpus_usable(void)
{
    cpu_set_t allowed[MOST_KERNEL_CPUS / CPU_SETSIZE];
    /* The main thread's, since the caller may be pinned to one CPU. */
    if (sched_getaffinity(getpid(), sizeof allowed, allowed) < 0)
        return 1;
    uint32_t affinity = CPU_COUNT_S(sizeof allowed, allowed);
    uint32_t quota = cpus_quota("/proc/self/cgroup", "/proc/self/mountinfo");
    return MIN(affinity, quota);
}
