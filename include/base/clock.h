/* The system's clocks, for the edges. The core is given the time instead. Any thread. */
#pragma once

#include "base/nanos.h"

#include <time.h>

static inline nanos clock_read(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline nanos clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* For a monotonic time or a duration. It stops at 68 years, as a 32-bit time_t does. */
static inline struct timespec timespec_of(nanos time)
{
    return (struct timespec){.tv_sec = (int32_t)earlier(time / SECOND, INT32_MAX),
                             .tv_nsec = (long)(time % SECOND)};
}
