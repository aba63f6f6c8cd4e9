/* The store's clock, by which stored rooms expire. It adds up the time that the broker has run, and
 * the time between two runs if the machine did not reboot. No wall clock has a part in it, so it
 * can fall behind the true time but never get ahead. The broker's thread. */
#pragma once

#include "base/nanos.h"

struct clock_reading {
    nanos time;
    uint64_t boot; /* names this boot of this machine; 0 if unknown */
    nanos uptime;  /* CLOCK_BOOTTIME */
};

/* Reads files, so keep the result. */
uint64_t store_clock_boot(void);

/* The uptime at the monotonic time `now`. */
nanos store_clock_uptime(nanos now);

/* What the clock shows at this uptime of this boot, given the last reading that was saved. */
nanos store_clock_resume(struct clock_reading saved, uint64_t boot, nanos uptime);
