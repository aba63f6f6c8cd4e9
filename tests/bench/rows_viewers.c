/* A viewer must cost the same in a large crowd as in a small one. */
#include "bench/bench.h"
#include "bench/contest.h"
#include "support/text.h"

#define SMALL_CROWD 500
#define LARGE_CROWD 5000
#define ROOM "room/0"

static void await_viewers(struct wire *watcher, unsigned viewers)
{
    struct bytes state = bytes_of(text("{\"viewers\":%u}", viewers));
    while (!bytes_equal(wire_expect(watcher).payload, state)) {
    }
}

/* Returns the broker's CPU per viewer in microseconds, over `total` viewers in crowds. */
static double come_and_go(const struct rig *rig, struct wire *watcher, unsigned crowd,
                          unsigned total)
{
    static struct wire viewers[LARGE_CROWD];
    nanos cpu = meter_cpu(rig->broker->pid);
    for (unsigned done = 0; done < total; done += crowd) {
        for (unsigned i = 0; i < crowd; i++) {
            viewers[i] = wire_open(rig->broker->port);
            wire_publish(&viewers[i], ROOM, "here");
        }
        await_viewers(watcher, crowd);
        for (unsigned i = 0; i < crowd; i++) {
            wire_close(&viewers[i]);
        }
        await_viewers(watcher, 0);
    }
    return in_units(meter_cpu(rig->broker->pid) - cpu, MICROSECOND) / total;
}

static void crowds(const char *name, const void *unused)
{
    (void)unused;
    struct setup setup = {.options = "plugin_opt_fold presence\nplugin_opt_field /viewers\n"
                                     "plugin_opt_interval 50ms\n",
                          .pinned = true};
    struct rig rig = rig_start(setup);
    struct wire watcher = wire_open(rig.broker->port);
    wire_subscribe(&watcher, ROOM);
    unsigned total = scaled(LARGE_CROWD);
    double small[RUNS_MOST];
    double large[RUNS_MOST];
    for (int run = 0; run < runs; run++) {
        small[run] = come_and_go(&rig, &watcher, scaled(SMALL_CROWD), total);
        large[run] = come_and_go(&rig, &watcher, total, total);
    }
    rig_check(&rig, 2 * total * runs, 1);
    report((struct row){name, "a viewer joining and leaving among 5,000, against 500", "us",
                        percentile(large, runs, 0.5), percentile(small, runs, 0.5),
                        (struct target){.most = 1.2}});
}

void measure_viewers(void)
{
    measure("viewers", crowds, NULL);
}
