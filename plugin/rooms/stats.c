#include "rooms/stats.h"

#include <string.h>

enum {
    STEPS = 16
};

void stats_note_lateness(struct stats *stats, nanos lateness)
{
    uint64_t micros = (uint64_t)(later(0, earlier(lateness, HOUR)) / MICROSECOND);
    unsigned shift = 0;
    while (micros >> shift >= 2 * STEPS) {
        shift++;
    }
    stats->lateness[shift * STEPS + (micros >> shift)]++;
}

nanos stats_take_lateness(struct stats *stats)
{
    uint64_t total = 0;
    for (size_t i = 0; i < LATENESS_BUCKETS; i++) {
        total += stats->lateness[i];
    }
    if (total == 0) {
        return -1;
    }
    nanos bucket = 0;
    for (uint64_t seen = stats->lateness[0]; seen * 100 < total * 99;) {
        seen += stats->lateness[++bucket];
    }
    memset(stats->lateness, 0, sizeof stats->lateness);
    nanos shift = later(0, bucket / STEPS - 1);
    return ((bucket - shift * STEPS) << shift) * MICROSECOND;
}
