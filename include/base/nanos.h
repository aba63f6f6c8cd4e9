/* Times and durations. The core is given monotonic times, always above 0. */
#pragma once

#include <stdint.h>

typedef int64_t nanos;

#define MICROSECOND ((nanos)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define NEVER INT64_MAX

static inline nanos earlier(nanos a, nanos b)
{
    return a < b ? a : b;
}

static inline nanos later(nanos a, nanos b)
{
    return a > b ? a : b;
}
