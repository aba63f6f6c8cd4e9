/* Devices with a connection and a room each, and one subscriber to them all. The plugin is compared
 * with the bare broker that forwards and retains the same updates.
 */
#include "bench/background.h"
#include "bench/bench.h"
#include "bench/contest.h"
#include "bench/payloads.h"
#include "support/text.h"
#include "support/wait.h"

#include <sys/prctl.h>

/* Until the frames are spread over the interval as they will stay. */
#define WARM_UP (3 * SECOND)
#define LAG_MOST (SECOND / 2)

struct fleet_row {
    const char *name;
    const char *what;
    unsigned devices;
    /* Each device's updates a second. */
    unsigned rate;
    int qos;
    double target;
};

static const struct fleet_row rows[] = {
    {"fleet/1hz", "5,000 devices, 1 update a second, against forwarding", 5000, 1, 0, 1.25},
    {"fleet/10hz", "2,000 devices, 10 a second", 2000, 10, 0, 0.6},
    {"fleet/qos1", "2,000 devices, 5 a second at QoS 1", 2000, 5, 1, 0.75},
};

enum {
    PLUGIN,
    FORWARDING,
    FLEETS
};

struct fleet {
    struct contender site;
    struct counter subscriber;
};

static void fleet_start(struct fleet *fleet, enum rig_kind kind, struct traffic traffic)
{
    fleet->site = contender_start((struct setup){.kind = kind, .no_delay = true}, traffic);
    counter_start(&fleet->subscriber, fleet->site.rig.broker->port, "room/+");
}

/* Every update is a packet of its own, at a random time in its slot. The fleets' slots alternate.
 */
static void report_for(struct fleet fleets[FLEETS], unsigned rate, nanos time)
{
    nanos slot = SECOND / rate / FLEETS;
    nanos start = meter_now();
    for (nanos turn = 0; turn < time / slot; turn++) {
        nanos due = start + turn * slot + (nanos)(scramble(turn) % slot);
        if (meter_now() < due) {
            meter_sleep_until(due);
        }
        wire_flush(sender_queue(&fleets[turn % FLEETS].site.sender));
    }
    require(quick || meter_now() - start - time < LAG_MOST,
            "this machine cannot send %u updates a second to each of two brokers", rate);
}

static void check(struct fleet *fleet)
{
    const struct rig *rig = &fleet->site.rig;
    struct sender *sender = &fleet->site.sender;
    sender_sync(sender);
    rig_check(rig, sender->sent, sender->traffic.rooms);
    rig_await_retained(rig, sender->traffic.rooms);
    double due = (double)sender->sent;
    if (rig->kind != BARE) {
        rig_check_merged(rig, sender);
        due = rig_metric(rig, "frames/sent");
    }
    wait_until((double)fleet->subscriber.count >= due);
    counter_stop(&fleet->subscriber);
}

static void fleet_cost(const char *name, const void *argument)
{
    const struct fleet_row *row = argument;
    unsigned devices = scaled(row->devices);
    struct traffic traffic = {payload_some_readings,  .rooms = devices, .jitters = true,
                              .connections = devices, .qos = row->qos,  .retain = true};
    struct fleet fleets[FLEETS];
    fleet_start(&fleets[PLUGIN], WITH_STORE, traffic);
    fleet_start(&fleets[FORWARDING], BARE, traffic);
    /* The default slack of 50 us would send updates in bunches. The brokers keep theirs. */
    prctl(PR_SET_TIMERSLACK, 1);
    unsigned rate = devices * row->rate;
    report_for(fleets, rate, quick ? SECOND : WARM_UP);

    double costs[FLEETS][RUNS_MOST];
    uint64_t frames = fleets[PLUGIN].subscriber.count;
    nanos time = lasting(CHECKPOINT_TIME);
    double updates = rate * in_units(time, SECOND);
    for (int run = 0; run < runs; run++) {
        nanos before[FLEETS];
        for (int i = 0; i < FLEETS; i++) {
            before[i] = meter_cpu(fleets[i].site.rig.broker->pid);
        }
        report_for(fleets, rate, time);
        for (int i = 0; i < FLEETS; i++) {
            nanos used = meter_cpu(fleets[i].site.rig.broker->pid) - before[i];
            costs[i][run] = in_units(used, MICROSECOND) / updates;
        }
    }
    frames = fleets[PLUGIN].subscriber.count - frames;
    require(quick || (double)frames > 0.4 * devices * runs * in_units(time, SECOND),
            "only %.0f frames came", (double)frames);
    check(&fleets[PLUGIN]);
    check(&fleets[FORWARDING]);
    report((struct row){name, row->what, "us", percentile(costs[PLUGIN], runs, 0.5),
                        percentile(costs[FORWARDING], runs, 0.5),
                        (struct target){.most = row->target}});
    report((struct row){text("%s-frames", name), "  frames for each update", "",
                        .value = (double)frames / updates / runs});
}

void measure_fleets(void)
{
    for (size_t i = 0; i < LENGTH(rows); i++) {
        measure(rows[i].name, fleet_cost, &rows[i]);
    }
}
