/* Clocks, what a process uses, and statistics. Any thread. */
#pragma once

#include "base/nanos.h"
#include "support/require.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

nanos meter_now(void);
void meter_sleep_until(nanos time);

/* User and system time of all the process's threads, ended ones too. */
nanos meter_cpu(pid_t process);
double meter_resident_bytes(pid_t process);
double meter_descriptors(pid_t process);
/* The sizes of all files whose paths start with `prefix`, added up. */
double meter_file_bytes(const char *prefix);

/* Sorts the samples. `share` is 0.5 for the median and 1 for the largest. */
double percentile(double *samples, size_t count, double share);

/* SplitMix64: a well-mixed number that depends on nothing but its argument. */
static inline uint64_t scramble(uint64_t number)
{
    number += 0x9e3779b97f4a7c15;
    number = (number ^ (number >> 30)) * 0xbf58476d1ce4e5b9;
    number = (number ^ (number >> 27)) * 0x94d049bb133111eb;
    return number ^ (number >> 31);
}

static inline double in_units(nanos time, nanos unit)
{
    return (double)time / (double)unit;
}
