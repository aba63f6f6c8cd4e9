/* How late frames are, and how long the plugin's bulk work holds other traffic up. */
#include "bench/background.h"
#include "bench/bench.h"
#include "bench/contest.h"
#include "bench/payloads.h"
#include "support/text.h"

#include <signal.h>

#define TIMED_ROOMS 250
#define TIMED_ROUNDS 4
#define TIMED_TOPIC "timed/"
#define DELAY SECOND
#define CROWD 200000

static const struct setup timed_setup = {
    .options = "plugin_opt_room room/+\nplugin_opt_room " TIMED_TOPIC "+\n", .no_delay = true};

/* Wakes new rooms at uneven times, all before the first comes due, so that no packet of ours
 * wakes the broker for a deadline.
 */
static void time_round(struct sender *sender, struct wire *subscriber, double *lateness)
{
    nanos sent[TIMED_ROOMS];
    uint64_t first = sender->sent;
    nanos slot = DELAY / 2 / TIMED_ROOMS;
    nanos start = meter_now();
    for (int i = 0; i < TIMED_ROOMS; i++) {
        meter_sleep_until(start + i * slot + (nanos)(scramble(sender->sent) % slot));
        sender_queue(sender);
        sent[i] = meter_now();
        wire_flush(sender->wires);
    }
    for (int i = 0; i < TIMED_ROOMS; i++) {
        uint64_t room = wire_topic_number(wire_expect(subscriber).topic) - first;
        nanos arrived = meter_now();
        require(room < TIMED_ROOMS, "a room sent a second frame");
        lateness[i] = in_units(arrived - sent[room] - DELAY, MILLISECOND);
        require(lateness[i] > -1, "a frame came %.1f ms early", -lateness[i]);
    }
}

/* Returns the p99 in ms, and adds the updates that it sent to `updates`. */
static double time_frames(const struct rig *rig, uint64_t *updates)
{
    double lateness[TIMED_ROUNDS * TIMED_ROOMS];
    struct wire subscriber = wire_open(rig->broker->port);
    wire_subscribe(&subscriber, TIMED_TOPIC "+");
    struct sender sender =
        sender_open(rig->broker->port, (struct traffic){payload_readings, .rooms = LENGTH(lateness),
                                                        .topic_start = TIMED_TOPIC});
    for (int round = 0; round < (quick ? 1 : TIMED_ROUNDS); round++) {
        time_round(&sender, &subscriber, lateness + sender.sent);
    }
    *updates += sender.sent;
    sender_close(&sender);
    wire_close(&subscriber);
    return percentile(lateness, sender.sent, 0.99);
}

static void lateness_idle(const char *name, const void *unused)
{
    (void)unused;
    struct rig rig = rig_start(timed_setup);
    uint64_t updates = 0;
    double p99 = time_frames(&rig, &updates);
    rig_check(&rig, updates, (double)updates);
    report(
        (struct row){name, "frame lateness at a subscriber, p99, idle", "ms", p99, 0, {.most = 2}});
}

static unsigned peak_rate(struct sender *sender)
{
    nanos start = meter_now();
    while (meter_now() - start < lasting(2 * SECOND)) {
        sender_burst(sender, UINT64_MAX);
    }
    return (unsigned)((double)sender->sent / in_units(meter_now() - start, SECOND));
}

static void lateness_loaded(const char *name, const void *unused)
{
    (void)unused;
    struct rig rig = rig_start(timed_setup);
    struct sender sender = sender_open(rig.broker->port, usual_traffic);
    unsigned rate = scaled(peak_rate(&sender) / 2);
    struct load load;
    load_start(&load, sender, rate);
    uint64_t updates = 0;
    double p99 = time_frames(&rig, &updates);
    rig_check(&rig, updates + load_stop(&load), usual_traffic.rooms);
    const char *what = text("the same at half the peak load, %u updates a second", rate);
    report((struct row){name, what, "ms", p99, 0, {.most = 10}});
}

/* Updates cannot arrive together, so the broker is frozen until all their deadlines have passed. */
static void stall_by_frames(const char *name, const void *are_new)
{
    nanos interval = quick ? SECOND : 4 * SECOND;
    const char *options = text("plugin_opt_interval %gs\n", in_units(interval, SECOND));
    struct rig rig = rig_start((struct setup){.options = options, .no_delay = true});
    struct probe probe;
    probe_connect(&probe, rig.broker->port);
    unsigned earlier_updates = *(const bool *)are_new ? 0 : scaled(CROWD);
    if (earlier_updates) {
        rig_fill(&rig, earlier_updates);
        rig_check(&rig, earlier_updates, earlier_updates);
        meter_sleep_until(meter_now() + interval);
    }

    nanos start = meter_now();
    rig_fill(&rig, scaled(CROWD));
    kill(rig.broker->pid, SIGSTOP);
    nanos filling = meter_now() - start;
    meter_sleep_until(meter_now() + interval);
    probe_start(&probe);
    kill(rig.broker->pid, SIGCONT);
    require(filling < interval, "some rooms came due before the last had its update");

    rig_check(&rig, earlier_updates + scaled(CROWD), earlier_updates + scaled(CROWD));
    struct round_trips trips = probe_stop(&probe);
    report((struct row){name,
                        earlier_updates ? "worst round trip while 200,000 rooms come due together"
                                        : "the same when all are new to the broker",
                        "ms",
                        trips.worst,
                        0,
                        {.most = 10}});
}

static void stall_by_checkpoint(const char *name, const void *unused)
{
    (void)unused;
    struct rig rig =
        rig_start((struct setup){.options = "plugin_opt_interval 1h\n", .no_delay = true});
    struct probe probe;
    probe_connect(&probe, rig.broker->port);
    probe_start(&probe);
    rig_fill(&rig, scaled(CROWD));
    rig_await_checkpoint(&rig, scaled(CROWD));
    struct round_trips trips = probe_stop(&probe);
    rig_check(&rig, scaled(CROWD), 0);
    report((struct row){name,
                        "worst round trip while 200,000 rooms are checkpointed",
                        "ms",
                        trips.worst,
                        0,
                        {.most = 10}});
}

void measure_latency(void)
{
    measure("lateness/idle", lateness_idle, NULL);
    measure("lateness/loaded", lateness_loaded, NULL);
    measure("stall/frames", stall_by_frames, &(bool){false});
    measure("stall/first-frames", stall_by_frames, &(bool){true});
    measure("stall/checkpoint", stall_by_checkpoint, NULL);
}
