/* What rooms take in memory and on disk. */
#include "bench/background.h"
#include "bench/bench.h"
#include "bench/payloads.h"
#include "bench/report.h"
#include "bench/rig.h"
#include "support/text.h"

#include <limits.h>
#include <math.h>

#define MANY_ROOMS 1000000
#define MEGABYTE 1e6
#define CHURN_RATE 10000
#define CHURN_PERIOD (2 * CHECKPOINT_TIME)

/* Returns how much the broker grew for each room. */
static double fill_and_weigh(const struct rig *rig, unsigned rooms)
{
    double empty = meter_resident_bytes(rig->broker->pid);
    rig_fill(rig, rooms);
    rig_check(rig, rooms, rooms);
    rig_await_retained(rig, rooms);
    if (rig->kind == WITH_STORE && !quick) {
        rig_await_checkpoint(rig, rooms);
    }
    return (meter_resident_bytes(rig->broker->pid) - empty) / rooms;
}

static void memory_per_room(const char *name, const void *unused)
{
    (void)unused;
    unsigned rooms = scaled(MANY_ROOMS);
    struct rig bare = rig_start((struct setup){.kind = BARE});
    double retained = fill_and_weigh(&bare, rooms);
    broker_kill(bare.broker);

    struct rig rig = rig_start((struct setup){.kind = WITH_STORE});
    double counted_empty = rig_metric(&rig, "memory");
    double room = fill_and_weigh(&rig, rooms);
    double counted = (rig_metric(&rig, "memory") - counted_empty) / rooms;
    report((struct row){name, "memory for each of 1,000,000 rooms, against retained alone", "bytes",
                        room, retained, (struct target){.most = 2}});
    report((struct row){text("%s-count", name), "the plugin's own count, against what it adds",
                        "bytes", counted, room - retained, (struct target){0.75, 1.25}});
}

struct peaks {
    double memory;
    double store;
};

static struct peaks watch(const struct rig *rig, nanos time)
{
    struct peaks peaks = {0};
    for (nanos end = meter_now() + time; meter_now() < end;) {
        meter_sleep_until(meter_now() + 50 * MILLISECOND);
        peaks.memory = fmax(peaks.memory, meter_resident_bytes(rig->broker->pid) / MEGABYTE);
        peaks.store = fmax(peaks.store, meter_file_bytes(rig->store) / MEGABYTE);
    }
    return peaks;
}

static void churn(const char *name, const void *unused)
{
    (void)unused;
    struct rig rig =
        rig_start((struct setup){.options = "plugin_opt_interval 250ms\nplugin_opt_expire 1s\n"});
    struct traffic new_rooms = {payload_readings, .rooms = UINT_MAX};
    struct load load;
    load_start(&load, sender_open(rig.broker->port, new_rooms), scaled(CHURN_RATE));
    watch(&rig, lasting(CHURN_PERIOD));
    struct peaks early = watch(&rig, lasting(CHURN_PERIOD));
    struct peaks late = watch(&rig, lasting(CHURN_PERIOD));
    uint64_t rooms = load_stop(&load);
    /* Each room sends its state, and an empty frame when it expires. */
    rig_check(&rig, rooms, 2 * (double)rooms);

    struct target flat = {.most = 1.1};
    report((struct row){text("%s-memory", name),
                        "10,000 rooms a second expire: peak in 20-30 s, 10-20 s", "MB", late.memory,
                        early.memory, flat});
    report((struct row){text("%s-store", name), "the same for the store's files", "MB", late.store,
                        early.store, flat});
}

void measure_memory(void)
{
    measure("memory/room", memory_per_room, NULL);
    measure("memory/churn", churn, NULL);
}
