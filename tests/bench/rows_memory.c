/* What rooms take in memory and on disk. */
#include "bench/background.h"
#include "bench/bench.h"
#include "bench/payloads.h"
#include "bench/report.h"
#include "bench/rig.h"
#include "support/text.h"

#include <limits.h>

#define MANY_ROOMS 1000000
#define MEGABYTE 1e6
#define CHURN_SAMPLES 200
#define CHURN_RATE 5000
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

/* Means, in megabytes. */
struct usage {
    double memory;
    double store;
};

/* Before 2.0.16, Mosquitto never frees a retained topic's name. The second broker is spared that.
 */
enum {
    RETAINED,
    UNRETAINED,
    CHURNERS
};

static void watch(const struct rig rigs[CHURNERS], struct usage usage[CHURNERS])
{
    for (int sample = 0; sample < CHURN_SAMPLES; sample++) {
        meter_sleep_until(meter_now() + lasting(CHURN_PERIOD) / CHURN_SAMPLES);
        for (int i = 0; i < CHURNERS; i++) {
            usage[i].memory += meter_resident_bytes(rigs[i].broker->pid) / MEGABYTE / CHURN_SAMPLES;
            usage[i].store += meter_file_bytes(rigs[i].store) / MEGABYTE / CHURN_SAMPLES;
        }
    }
}

static void churn(const char *name, const void *unused)
{
    (void)unused;
    struct rig rigs[CHURNERS];
    struct load loads[CHURNERS];
    struct traffic new_rooms = {payload_readings, .rooms = UINT_MAX};
    for (int i = 0; i < CHURNERS; i++) {
        const char *options = text("plugin_opt_interval 250ms\nplugin_opt_expire 1s\n"
                                   "plugin_opt_retain %s\n",
                                   i == RETAINED ? "true" : "false");
        rigs[i] = rig_start((struct setup){.options = options});
        load_start(&loads[i], sender_open(rigs[i].broker->port, new_rooms), scaled(CHURN_RATE));
    }
    /* Long enough for SQLite's WAL to reach the size at which it starts over. */
    meter_sleep_until(meter_now() + lasting(3 * CHURN_PERIOD));
    struct usage early[CHURNERS] = {0};
    struct usage late[CHURNERS] = {0};
    watch(rigs, early);
    watch(rigs, late);
    for (int i = 0; i < CHURNERS; i++) {
        uint64_t rooms = load_stop(&loads[i]);
        /* Each room sends its state, and an empty frame when it expires. */
        rig_check(&rigs[i], rooms, 2 * (double)rooms);
    }

    struct target flat = {.most = 1.1};
    report((struct row){name, "5,000 rooms a second expire: memory, late against early", "MB",
                        late[RETAINED].memory, early[RETAINED].memory, flat});
    report((struct row){text("%s-unretained", name), "the same with retain false", "MB",
                        late[UNRETAINED].memory, early[UNRETAINED].memory, flat});
    report((struct row){text("%s-store", name), "the same for the store's files", "MB",
                        late[RETAINED].store, early[RETAINED].store, flat});
}

void measure_memory(void)
{
    measure("memory/room", memory_per_room, NULL);
    measure("memory/churn", churn, NULL);
}
