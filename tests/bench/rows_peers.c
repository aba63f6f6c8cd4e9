/* The plugin against what people would do without it. */
#include "bench/bench.h"
#include "bench/contest.h"
#include "bench/payloads.h"
#include "support/child.h"
#include "support/scratch.h"
#include "support/text.h"

#include <stdlib.h>

#define AUDIENCE 500
#define AUDIENCE_RATE 200

/* A retained question gets its answer as soon as the peer has subscribed. */
static void await_peer(int port)
{
    struct wire wire = wire_open(port);
    wire_subscribe(&wire, PEER_ANSWER);
    wire_queue(&wire, bytes_of(PEER_ASK), bytes_of("{}"), 0, true);
    wire_flush(&wire);
    wire_expect(&wire);
    wire_close(&wire);
}

/* Gives the plugin, then the peer on a bare broker. */
static void contest_with_peer(struct contender pair[2], const char *const command[], unsigned rests)
{
    pair[0] = contender_start((struct setup){.kind = WITH_STORE}, usual_traffic);
    pair[1] = contender_start((struct setup){.kind = BARE}, usual_traffic);
    int port = pair[1].rig.broker->port;
    pair[1].peer = child_start(command, WORDS(text("BROKER_PORT=%d", port)), NULL);
    pair[1].rests = rests;
    await_peer(port);
    contest_run(pair, 2, run_count());
}

static void discarding_client(const char *name, const void *program)
{
    require(program, "DISCARD is not set");
    struct contender pair[2];
    contest_with_peer(pair, WORDS(program), 7);
    report((struct row){text("%s-forward", name),
                        "the broker forwarding to one client, against the plugin", "us",
                        pair[1].broker_cost, .base = pair[0].total_cost});
    report((struct row){name, "that and a C client that discards, against the plugin", "us",
                        pair[1].total_cost, pair[0].total_cost, (struct target){.least = 5}});
}

static void node_red(const char *name, const void *program)
{
    const char *folder = scratch_folder();
    const char *flows = text("%s/flows.json", folder);
    const char *settings = text("%s/settings.json", folder);
    file_write(flows, file_read("tests/bench/node-red/flows.json", NULL));
    file_write(settings, file_read("tests/bench/node-red/settings.json", NULL));
    struct contender pair[2];
    contest_with_peer(pair, WORDS(program, "--settings", settings, "--userDir", folder, flows), 23);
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
        wire_flush(&sender->wire);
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
    for (int run = 0; run < run_count(); run++) {
        with_plugin[run] = perform(&throttled, quick ? 1 : CHECKPOINT_TIME / SECOND, 1);
        without[run] = perform(&forwarded, 1, AUDIENCE_RATE);
    }
    rig_check(&throttled.stage.rig, throttled.stage.sender.sent, (double)throttled.heard[0]);
    report((struct row){name, "forwarding 200 a second to 500 clients, against the plugin", "ms/s",
                        percentile(without, run_count(), 0.5),
                        percentile(with_plugin, run_count(), 0.5), (struct target){.least = 50}});
}

void measure_peers(void)
{
    measure("peer/client", discarding_client, getenv("DISCARD"));
    const char *program = getenv("NODE_RED");
    if (program && program[0]) {
        measure("peer/node-red", node_red, program);
    }
    measure("peer/subscribers", large_audience, NULL);
}
