/* How far past their deadlines frames have left. A zeroed one is empty. The broker's thread. */
#pragma once

#include "base/nanos.h"

#include <stddef.h>

#define LATENESS_BUCKETS 512

struct lateness {
    uint32_t counts[LATENESS_BUCKETS]; /* 16 to each doubling */
};

void lateness_note(struct lateness *histogram, nanos lateness);

/* The 99th percentile since the last call, to within 6%. -1 if there were no frames. */
nanos lateness_take(struct lateness *histogram);
