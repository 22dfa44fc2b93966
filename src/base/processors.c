/* How many threads this process should run. */
#include "base/arithmetic.h"
#include "base/pool.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int64_t allowed_processors(void) {
#ifdef __linux__
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

/* The first line of a control group's file, or "" if there is none. */
static char *read_line(char line[static 64], const char *group, const char *name) {
    char path[1024];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, name);
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, 64, file)) line[0] = '\0';
    if (file) fclose(file);
    return line;
}

static int64_t processors_for(int64_t quota, int64_t period) {
    return quota > 0 && period > 0 ? divide_up(quota, period) : INT64_MAX;
}

/* The tightest quota of our control group and those above it (version 2), or of the container (version 1). */
static int64_t quota_processors(void) {
    char line[64], entry[512], *rest;
    int64_t quota = strtoll(read_line(line, "/cpu", "cpu.cfs_quota_us"), NULL, 10);
    int64_t most = processors_for(quota, strtoll(read_line(line, "/cpu", "cpu.cfs_period_us"), NULL, 10));

    FILE *groups = fopen("/proc/self/cgroup", "re");
    while (groups && fgets(entry, sizeof entry, groups)) {
        if (strncmp(entry, "0::", 3) != 0) continue;
        char *group = entry + 3;
        for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
            *end = '\0';
            quota = strtoll(read_line(line, group, "cpu.max"), &rest, 10);
            most = smaller(most, processors_for(quota, strtoll(rest, NULL, 10)));
        }
    }
    if (groups) fclose(groups);
    return most;
}

int pool_processors(void) {
    const char *setting = getenv("TENON_THREADS");
    int64_t count = setting ? strtoll(setting, NULL, 10) : 0;
    if (count < 1) count = smaller(allowed_processors(), quota_processors());
    return (int)larger(1, smaller(count, POOL_MOST_THREADS));
}
