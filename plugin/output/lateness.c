#include "output/lateness.h"

#include <string.h>

enum {
    STEPS = 16
};

void lateness_note(struct lateness *histogram, nanos lateness)
{
    uint64_t micros = (uint64_t)(later(0, earlier(lateness, HOUR)) / MICROSECOND);
    unsigned shift = 0;
    while (micros >> shift >= 2 * STEPS) {
        shift++;
    }
    histogram->counts[shift * STEPS + (micros >> shift)]++;
}

nanos lateness_take(struct lateness *histogram)
{
    uint64_t total = 0;
    for (size_t i = 0; i < LATENESS_BUCKETS; i++) {
        total += histogram->counts[i];
    }
    if (total == 0) {
        return -1;
    }
    nanos bucket = 0;
    for (uint64_t seen = histogram->counts[0]; seen * 100 < total * 99;) {
        seen += histogram->counts[++bucket];
    }
    memset(histogram->counts, 0, sizeof histogram->counts);
    nanos shift = later(0, bucket / STEPS - 1);
    return ((bucket - shift * STEPS) << shift) * MICROSECOND;
}
