/* The plugin against what people would do without it. */
#include "bench/bench.h"
#include "bench/contest.h"
#include "bench/payloads.h"
#include "support/child.h"
#include "support/scratch.h"
#include "support/text.h"

#include <stdlib.h>

#define PACED_RATE 20000
#define AUDIENCE 500
#define AUDIENCE_RATE 200

/* A retained question gets its answer as soon as the peer has subscribed. */
static void await_subscription(int port)
{
    struct wire wire = wire_open(port);
    wire_subscribe(&wire, PEER_ANSWER);
    wire_queue(&wire, bytes_of(PEER_ASK), bytes_of("{}"), 0, true);
    wire_flush(&wire);
    wire_expect(&wire);
    wire_close(&wire);
}

static struct contender start_peer(const char *const command[], unsigned rests)
{
    struct contender contender = contender_start((struct setup){.kind = BARE}, usual_traffic);
    int port = contender.rig.broker->port;
    contender.peer = child_start(command, WORDS(text("BROKER_PORT=%d", port)), NULL);
    contender.rests = rests;
    await_subscription(port);
    return contender;
}

static struct contender start_plugin(void)
{
    return contender_start((struct setup){.kind = WITH_STORE}, usual_traffic);
}

static void discarding_client(const char *name, const void *program)
{
    struct contender pair[] = {start_plugin(), start_peer(WORDS(program), 7)};
    contest_run(pair, LENGTH(pair));
    report((struct row){text("%s-forward", name),
                        "the broker forwarding to one client, against the plugin", "us",
                        pair[1].broker_cost, .base = pair[0].total_cost});
    report((struct row){name, "that and a C client that discards, against the plugin", "us",
                        pair[1].total_cost, pair[0].total_cost, (struct target){.least = 5}});
}

/* Away from saturation everyone pays for being woken, and a frame is shared by fewer updates. */
static void paced(const char *name, const void *program)
{
    struct contender all[] = {start_plugin(), start_peer(WORDS(program), 0),
                              contender_start((struct setup){.kind = BARE}, usual_traffic)};
    for (size_t i = 0; i < LENGTH(all); i++) {
        all[i].rate = PACED_RATE;
    }
    contest_run(all, LENGTH(all));
    report((struct row){text("%s-floor", name),
                        "at 20,000 updates a second: the plugin, against the floor", "us",
                        all[0].total_cost, .base = all[2].total_cost});
    report((struct row){text("%s-client", name),
                        "at that rate: broker and C client, against the plugin", "us",
                        all[1].total_cost, .base = all[0].total_cost});
}

static void node_red(const char *name, const void *program)
{
    const char *folder = scratch_folder();
    const char *flows = text("%s/flows.json", folder);
    const char *settings = text("%s/settings.json", folder);
    file_write(flows, file_read("tests/bench/node-red/flows.json", NULL));
    file_write(settings, file_read("tests/bench/node-red/settings.json", NULL));
    struct contender pair[] = {
        start_plugin(),
        start_peer(WORDS(program, "--settings", settings, "--userDir", folder, flows), 23)};
    contest_run(pair, LENGTH(pair));
    rig_await_retained(&pair[1].rig, usual_traffic.rooms);
    report((struct row){name, "the broker and Node-RED, against the plugin", "us",
                        pair[1].total_cost, pair[0].total_cost, (struct target){.least = 15}});
}

struct theatre {
    struct contender stage;
    struct wire audience[AUDIENCE];
    long heard[AUDIENCE];
};

static void open_theatre(struct theatre *theatre, enum rig_kind kind)
{
    theatre->stage = contender_start((struct setup){.kind = kind},
                                     (struct traffic){payload_readings, .rooms = 1});
    for (int i = 0; i < AUDIENCE; i++) {
        theatre->audience[i] = wire_open(theatre->stage.rig.broker->port);
        wire_subscribe(&theatre->audience[i], "room/0");
    }
}

/* Reads until everyone has had this many messages. */
static void listen_until(struct theatre *theatre, long messages)
{
    for (int i = 0; i < AUDIENCE; i++) {
        for (; theatre->heard[i] < messages; theatre->heard[i]++) {
            wire_expect(&theatre->audience[i]);
        }
    }
}

/* Returns the broker's milliseconds of CPU a second. `pace` is the messages a second that each
 * subscriber must get. They are read as they come, lest the kernel gather them into fewer packets.
 */
static double perform(struct theatre *theatre, int seconds, int pace)
{
    struct sender *sender = &theatre->stage.sender;
    pid_t broker = theatre->stage.rig.broker->pid;
    nanos cpu = meter_cpu(broker);
    nanos start = meter_now();
    long heard = theatre->heard[0];
    for (int step = 1; step <= seconds * AUDIENCE_RATE; step++) {
        sender_queue(sender);
        wire_flush(sender->wires);
        meter_sleep_until(start + step * SECOND / AUDIENCE_RATE);
        listen_until(theatre, heard + step * pace / AUDIENCE_RATE);
    }
    return in_units(meter_cpu(broker) - cpu, MILLISECOND) / seconds;
}

static void large_audience(const char *name, const void *unused)
{
    (void)unused;
    static struct theatre throttled;
    static struct theatre forwarded;
    open_theatre(&throttled, WITH_STORE);
    open_theatre(&forwarded, BARE);
    double with_plugin[RUNS_MOST];
    double without[RUNS_MOST];
    for (int run = 0; run < runs; run++) {
        with_plugin[run] = perform(&throttled, quick ? 1 : CHECKPOINT_TIME / SECOND, 1);
        without[run] = perform(&forwarded, 1, AUDIENCE_RATE);
    }
    rig_check(&throttled.stage.rig, throttled.stage.sender.sent, (double)throttled.heard[0]);
    report((struct row){name, "forwarding 200 a second to 500 clients, against the plugin", "ms/s",
                        percentile(without, runs, 0.5), percentile(with_plugin, runs, 0.5),
                        (struct target){.least = 50}});
}

void measure_peers(void)
{
    const char *discard = getenv("DISCARD");
    require(discard, "DISCARD is not set");
    measure("peer/client", discarding_client, discard);
    measure("peer/paced", paced, discard);
    const char *program = getenv("NODE_RED");
    if (program && program[0]) {
        measure("peer/node-red", node_red, program);
    }
    measure("peer/subscribers", large_audience, NULL);
}
