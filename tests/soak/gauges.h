/* What the nodes and Redis use, on average in each third of the run. Main thread. */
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

struct mean {
    double sum;
    int samples;
};

/* Zeroed, it is ready. */
struct gauges {
    struct mean nodes[NODES][NODE_GAUGES][THIRDS];
    struct mean redis_memory[THIRDS];
    struct mean redis_keys[THIRDS];
};

/* Skips what is not running. */
void gauges_sample(struct gauges *gauges, int third, const struct rig nodes[NODES],
                   struct redis_server *redis);
/* Prints the means. False if one in the last third is clearly above that in the second. */
bool gauges_report(const struct gauges *gauges);
