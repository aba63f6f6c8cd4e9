#include "soak/gauges.h"

#include "support/scratch.h"
#include "support/text.h"

#include <stdio.h>

#define KILOBYTE 1000.0
#define GROWTH_MOST 1.1

struct gauge {
    const char *name;
    /* What a mean may gain besides GROWTH_MOST: small figures move in steps. */
    double slack;
};

static const struct gauge node_gauges[NODE_GAUGES] = {
    [NODE_MEMORY] = {"memory, kB", 500},
    [NODE_DESCRIPTORS] = {"descriptors", 1},
    [NODE_STORE] = {"store, kB", 500},
    /* SQLite lets this file reach 1,000 pages before it starts over, which takes minutes here. */
    [NODE_WAL] = {"its WAL, kB", 4200},
};

static void add_to(struct mean *mean, double figure)
{
    mean->sum += figure;
    mean->samples++;
}

void gauges_sample(struct gauges *gauges, int third, const struct rig nodes[NODES],
                   struct redis_server *redis)
{
    for (int i = 0; i < NODES; i++) {
        pid_t pid = nodes[i].broker->pid;
        if (pid) {
            struct mean(*means)[THIRDS] = gauges->nodes[i];
            add_to(&means[NODE_MEMORY][third], meter_resident_bytes(pid) / KILOBYTE);
            add_to(&means[NODE_DESCRIPTORS][third], meter_descriptors(pid));
            double wal = (double)file_size(text("%s-wal", nodes[i].store));
            add_to(&means[NODE_WAL][third], wal / KILOBYTE);
            add_to(&means[NODE_STORE][third], (meter_file_bytes(nodes[i].store) - wal) / KILOBYTE);
        }
    }
    if (redis->pid) {
        add_to(&gauges->redis_memory[third], redis_info(redis, "used_memory:") / KILOBYTE);
        add_to(&gauges->redis_keys[third], redis_info(redis, "db0:keys="));
    }
}

static bool report_gauge(const char *owner, struct gauge gauge, const struct mean sums[THIRDS])
{
    double means[THIRDS];
    for (int third = 0; third < THIRDS; third++) {
        means[third] = sums[third].sum / sums[third].samples;
    }
    bool flat = means[2] > 0 && means[2] <= means[1] * GROWTH_MOST + gauge.slack;
    printf("%-7s %-12s %10.0f %10.0f %10.0f  %s\n", owner, gauge.name, means[0], means[1], means[2],
           flat ? "flat" : "GROWS");
    return flat;
}

bool gauges_report(const struct gauges *gauges)
{
    printf("%-20s %10s %10s %10s\n", "Mean in each third", "first", "second", "last");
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
