#include "soak/gauges.h"

#include "support/scratch.h"
#include "support/text.h"

#include <math.h>
#include <stdio.h>

#define KILOBYTE 1000.0
#define GROWTH_MOST 1.1

struct gauge {
    const char *name;
    /* What a peak may gain besides GROWTH_MOST: small figures move in steps. */
    double slack;
};

static const struct gauge node_gauges[NODE_GAUGES] = {
    [NODE_MEMORY] = {"memory, kB", 500},
    [NODE_DESCRIPTORS] = {"descriptors", 1},
    [NODE_STORE] = {"store, kB", 500},
    /* SQLite lets this file reach 1,000 pages before it starts over, which takes minutes here. */
    [NODE_WAL] = {"its WAL, kB", 4200},
};

static void raise_to(double *peak, double figure)
{
    *peak = fmax(*peak, figure);
}

void gauges_sample(struct gauges *gauges, int third, const struct rig nodes[NODES],
                   struct redis_server *redis)
{
    for (int i = 0; i < NODES; i++) {
        pid_t pid = nodes[i].broker->pid;
        if (pid) {
            double(*peaks)[THIRDS] = gauges->nodes[i];
            raise_to(&peaks[NODE_MEMORY][third], meter_resident_bytes(pid) / KILOBYTE);
            raise_to(&peaks[NODE_DESCRIPTORS][third], meter_descriptors(pid));
            double wal = (double)file_size(text("%s-wal", nodes[i].store));
            raise_to(&peaks[NODE_WAL][third], wal / KILOBYTE);
            raise_to(&peaks[NODE_STORE][third],
                     (meter_file_bytes(nodes[i].store) - wal) / KILOBYTE);
        }
    }
    if (redis->pid) {
        raise_to(&gauges->redis_memory[third], redis_info(redis, "used_memory:") / KILOBYTE);
        raise_to(&gauges->redis_keys[third], redis_info(redis, "db0:keys="));
    }
}

static bool report_gauge(const char *owner, struct gauge gauge, const double peaks[THIRDS])
{
    bool flat = peaks[2] > 0 && peaks[2] <= peaks[1] * GROWTH_MOST + gauge.slack;
    printf("%-7s %-12s %10.0f %10.0f %10.0f  %s\n", owner, gauge.name, peaks[0], peaks[1], peaks[2],
           flat ? "flat" : "GROWS");
    return flat;
}

bool gauges_report(const struct gauges *gauges)
{
    printf("%-20s %10s %10s %10s\n", "Peak in each third", "first", "second", "last");
    bool flat = true;
    for (int node = 0; node < NODES; node++) {
        for (int i = 0; i < NODE_GAUGES; i++) {
            flat &= report_gauge(text("node %d", node), node_gauges[i], gauges->nodes[node][i]);
        }
    }
    flat &= report_gauge("Redis", (struct gauge){"memory, kB", 500}, gauges->redis_memory);
    flat &= report_gauge("Redis", (struct gauge){"keys", 10}, gauges->redis_keys);
    return flat;
}
