#include "bench/meter.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static nanos read_clock(clockid_t clock)
{
    struct timespec time;
    require(clock_gettime(clock, &time) == 0, "cannot read a clock: %m");
    return time.tv_sec * SECOND + time.tv_nsec;
}

nanos meter_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void meter_sleep_until(nanos time)
{
    struct timespec until = {time / SECOND, time % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
    }
}

nanos meter_cpu(pid_t process)
{
    clockid_t clock;
    require(clock_getcpuclockid(process, &clock) == 0, "process %d has ended", process);
    return read_clock(clock);
}

double meter_resident_bytes(pid_t process)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/statm", process);
    FILE *file = fopen(text, "re");
    require(file && fgets(text, sizeof text, file), "process %d has ended", process);
    fclose(file);
    return strtod(strchr(text, ' '), NULL) * (double)sysconf(_SC_PAGESIZE);
}

double meter_descriptors(pid_t process)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", process);
    glob_t found;
    require(glob(pattern, GLOB_NOSORT, NULL, &found) == 0, "process %d has ended", process);
    double count = (double)found.gl_pathc;
    globfree(&found);
    return count;
}

double meter_file_bytes(const char *prefix)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s*", prefix);
    glob_t found;
    require(glob(pattern, GLOB_NOSORT, NULL, &found) == 0, "there is no file %s", pattern);
    double bytes = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (stat(found.gl_pathv[i], &status) == 0) {
            bytes += (double)status.st_size;
        }
    }
    globfree(&found);
    return bytes;
}

static int ascending(const void *a, const void *b)
{
    double left = *(const double *)a;
    double right = *(const double *)b;
    return (left > right) - (left < right);
}

double percentile(double *samples, size_t count, double share)
{
    require(count > 0, "no sample was taken");
    qsort(samples, count, sizeof *samples, ascending);
    size_t rank = (size_t)(share * (double)count);
    return samples[rank < count ? rank : count - 1];
}
