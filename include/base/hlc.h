/* A hybrid logical clock: it follows monotonic time, and jumps forward past any stamp that it sees.
 * The core reads no system clock, so whoever calls into the core sets `now` first.
 * The broker's thread. */
#pragma once

#include "base/nanos.h"

/* A reading of this clock, in nanoseconds. 0 means never. */
typedef int64_t stamp;

/* The year 2116. */
#define STAMP_LIMIT ((stamp)1 << 62)

struct hlc {
    nanos now;    /* monotonic */
    nanos offset; /* from monotonic time to stamps */
    stamp last;   /* the newest stamp made or seen */
};

static inline stamp hlc_read(const struct hlc *clock)
{
    return clock->now + clock->offset;
}

/* Newer than every stamp so far. It leaves a gap, so that "one after a stamp" is never in use. */
static inline stamp hlc_next(struct hlc *clock)
{
    return clock->last = later(clock->last + 2, hlc_read(clock));
}

static inline void hlc_observe(struct hlc *clock, stamp seen)
{
    clock->last = later(clock->last, seen);
    clock->offset = later(clock->offset, seen - clock->now);
}
