/* What the rooms count for `$SYS`. The broker's thread. */
#pragma once

#include "base/nanos.h"

#include <stddef.h>

#define LATENESS_BUCKETS 512

struct stats {
    size_t rooms;
    size_t pending;
    uint64_t updates;
    uint64_t refused;
    uint64_t frames;
    uint32_t lateness[LATENESS_BUCKETS]; /* 16 to each doubling */
};

void stats_note_lateness(struct stats *stats, nanos lateness);

/* The 99th percentile since the last call, to within 6%. -1 if there were no frames. */
nanos stats_take_lateness(struct stats *stats);
