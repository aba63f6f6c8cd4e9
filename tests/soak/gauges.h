/* The peaks of what the nodes and Redis use, in each third of the run. Main thread. */
#pragma once

#include "bench/rig.h"

#define THIRDS 3

enum {
    NODE_MEMORY,
    NODE_DESCRIPTORS,
    NODE_STORE,
    NODE_WAL,
    NODE_GAUGES
};

/* Zeroed, it is ready. */
struct gauges {
    double nodes[NODES][NODE_GAUGES][THIRDS];
    double redis_memory[THIRDS];
    double redis_keys[THIRDS];
};

/* Skips what is not running. */
void gauges_sample(struct gauges *gauges, int third, const struct rig nodes[NODES],
                   struct redis_server *redis);
/* Prints the peaks. False if one in the last third is clearly above that in the second. */
bool gauges_report(const struct gauges *gauges);
