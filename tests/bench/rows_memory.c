/* What rooms take in memory and on disk. */
#include "bench/background.h"
#include "bench/bench.h"
#include "bench/payloads.h"
#include "bench/report.h"
#include "bench/rig.h"
#include "support/text.h"

#include <limits.h>

#define MEGABYTE 1e6
#define CHURN_SAMPLES 200
#define CHURN_RATE 5000
#define CHURN_PERIOD (2 * CHECKPOINT_TIME)

struct memory_row {
    const char *name;
    const char *what;
    struct traffic traffic;
    double target;
};

#define MEMBERS(count) payload_members, .size = (count), .key_start = MEMBER_KEY

static const struct memory_row rows[] = {
    {"memory/110b",
     "each of 100,000 rooms of 110 bytes, against retained alone",
     {payload_readings, .rooms = 100000},
     2},
    {"memory/2k",
     "each of 20,000 rooms of 2 KB in 120 members",
     {MEMBERS(120), .rooms = 20000},
     2.5},
    {"memory/20k",
     "each of 2,000 rooms of 20 KB in 1,150 members",
     {MEMBERS(1150), .rooms = 2000},
     2.5},
    {"memory/million",
     "each of 1,000,000 rooms of 110 bytes",
     {payload_readings, .rooms = 1000000},
     2},
};

/* Returns how much the broker grew for each room. */
static double fill_and_weigh(const struct rig *rig, struct traffic traffic)
{
    double empty = meter_resident_bytes(rig->broker->pid);
    struct sender sender = sender_open(rig->broker->port, traffic);
    sender_fill(&sender);
    rig_check(rig, sender.sent, traffic.rooms);
    rig_await_retained(rig, traffic.rooms);
    if (rig->kind != BARE) {
        /* Rooms are weighed in use: one that was only ever written whole might be smaller. */
        sender_fill(&sender);
        if (!quick) {
            rig_await_checkpoint(rig, traffic.rooms);
        }
        rig_check(rig, sender.sent, (double)sender.sent);
        rig_check_merged(rig, &sender);
    }
    sender_close(&sender);
    return (meter_resident_bytes(rig->broker->pid) - empty) / traffic.rooms;
}

static void memory_per_room(const char *name, const void *argument)
{
    const struct memory_row *row = argument;
    struct traffic traffic = row->traffic;
    traffic.rooms = scaled(traffic.rooms);
    traffic.retain = true;
    struct rig bare = rig_start((struct setup){.kind = BARE});
    double retained = fill_and_weigh(&bare, traffic);
    broker_kill(bare.broker);

    struct rig rig = rig_start((struct setup){.kind = WITH_STORE});
    double counted_empty = rig_metric(&rig, "memory");
    double room = fill_and_weigh(&rig, traffic);
    double counted = (rig_metric(&rig, "memory") - counted_empty) / traffic.rooms;
    report((struct row){name, row->what, "bytes", room, retained, {.most = row->target}});
    report((struct row){text("%s-count", name), "  the plugin's own count, against what it adds",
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
    for (size_t i = 0; i < LENGTH(rows); i++) {
        measure(rows[i].name, memory_per_room, &rows[i]);
    }
    measure("memory/churn", churn, NULL);
}
