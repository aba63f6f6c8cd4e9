/* Three nodes and one Redis. Every node gets updates for every room. */
#include "bench/background.h"
#include "bench/bench.h"
#include "bench/contest.h"
#include "bench/payloads.h"
#include "support/text.h"

#include <jansson.h>

#define INTERVAL SECOND
#define SETTLING (2 * SECOND)
#define TRACED_ROOMS 100
#define TRACED_UPDATES 6000
#define TRACE_STEP MILLISECOND

struct site {
    struct cluster cluster;
    struct rig nodes[NODES];
    struct load loads[NODES];
};

static void start_site(struct site *site, bool pinned)
{
    site->cluster =
        rig_start_cluster((struct setup){.no_delay = true, .pinned = pinned}, site->nodes);
}

/* `rate` is for all nodes together. Returns when frames flow. */
static void start_loads(struct site *site, unsigned rooms, unsigned rate)
{
    for (int i = 0; i < NODES; i++) {
        struct traffic traffic = {payload_readings, .rooms = rooms};
        load_start(&site->loads[i], sender_open(site->nodes[i].broker->port, traffic),
                   rate / NODES);
    }
    meter_sleep_until(meter_now() + SETTLING);
}

/* A node that fell back to frames of its own would spare Redis, and flatter the figures. */
static void require_redis_was_used(const struct site *site)
{
    for (int i = 0; i < NODES; i++) {
        require(!broker_log_count(site->nodes[i].broker, "out of reach"), "a node lost Redis");
    }
}

static void stop_loads(struct site *site, double frames)
{
    uint64_t updates[NODES];
    for (int i = 0; i < NODES; i++) {
        updates[i] = load_stop(&site->loads[i]);
    }
    for (int i = 0; i < NODES; i++) {
        rig_check(&site->nodes[i], updates[i], frames);
    }
}

/* Update N writes N to its room, under the name of the node that takes it. */
struct trace {
    nanos sent[TRACED_UPDATES];
    bool seen[NODES][TRACED_UPDATES];
    int sent_count;
    int seen_count;
    nanos worst;
};

static int taker(int update)
{
    return (int)(scramble(update) % NODES);
}

static void trace_frame(struct trace *trace, int node, struct delivery frame)
{
    nanos arrived = meter_now();
    json_t *state = json_loadb(frame.payload.data, frame.payload.size, 0, NULL);
    require(state, "a frame is not JSON");
    for (int i = (int)wire_topic_number(frame.topic); i < trace->sent_count; i += TRACED_ROOMS) {
        json_t *newest = json_object_get(state, text("node%d", taker(i)));
        if (!trace->seen[node][i] && newest && json_integer_value(newest) >= i) {
            trace->seen[node][i] = true;
            trace->seen_count++;
            trace->worst = later(trace->worst, arrived - trace->sent[i]);
        }
    }
    json_decref(state);
}

static void worst_wait(const char *name, const void *unused)
{
    (void)unused;
    static struct trace trace;
    struct site site;
    start_site(&site, false);
    struct wire wires[NODES];
    for (int i = 0; i < NODES; i++) {
        wires[i] = wire_open(site.nodes[i].broker->port);
        wire_subscribe(&wires[i], "room/+");
    }
    int updates = (int)scaled(TRACED_UPDATES);
    nanos deadline = meter_now() + updates * TRACE_STEP + 20 * SECOND;
    for (nanos step = meter_now(); trace.seen_count < NODES * updates; step += TRACE_STEP) {
        require(step < deadline, "some updates are in no frame");
        meter_sleep_until(step);
        for (int node = 0; node < NODES; node++) {
            for (struct delivery frame; wire_receive(&wires[node], 0, &frame);) {
                trace_frame(&trace, node, frame);
            }
        }
        if (trace.sent_count < updates) {
            int i = trace.sent_count++;
            trace.sent[i] = meter_now();
            wire_publish(&wires[taker(i)], text("room/%d", i % TRACED_ROOMS),
                         text("{\"node%d\":%d}", taker(i), i));
        }
    }
    require_redis_was_used(&site);
    report((struct row){name, "worst wait from an update to its frame on every node", "ms",
                        in_units(trace.worst, MILLISECOND), 0,
                        (struct target){.most = in_units(INTERVAL, MILLISECOND) + 50}});
}

/* Redis counts the commands inside scripts too. */
static double commands_a_second(struct redis_server *redis)
{
    int seconds = quick ? 1 : CHECKPOINT_TIME / SECOND;
    double before = redis_info(redis, "total_commands_processed:");
    require(before > 0, "Redis counts no commands");
    meter_sleep_until(meter_now() + seconds * SECOND);
    return (redis_info(redis, "total_commands_processed:") - before) / seconds;
}

/* The rooms stay busy through the change of rate, so their deadlines fall into the same batches. */
static void redis_commands(const char *name, const void *unused)
{
    (void)unused;
    struct site site;
    start_site(&site, false);
    start_loads(&site, 50, 500);
    double slow = commands_a_second(site.cluster.redis);
    for (int i = 0; i < NODES; i++) {
        site.loads[i].rate = 20000 / NODES;
    }
    double fast = commands_a_second(site.cluster.redis);
    stop_loads(&site, 50);
    require_redis_was_used(&site);
    report((struct row){name, "Redis commands at 20,000 updates a second, against 500", "1/s", fast,
                        slow, (struct target){.most = 1.2}});
}

static void redis_cpu(const char *name, const void *unused)
{
    (void)unused;
    unsigned rooms = scaled(10000);
    struct site site;
    start_site(&site, false);
    /* A little more than an update a second for every room on every node. */
    start_loads(&site, rooms, rooms * NODES * 6 / 5);
    /* Until the Stream has been trimmed, Redis also pays once for the memory that it grows into. */
    meter_sleep_until(meter_now() + (quick ? 0 : 15 * SECOND));
    struct wire subscriber = wire_open(site.nodes[0].broker->port);
    wire_subscribe(&subscriber, "room/+");
    for (unsigned retained = 0; retained < rooms; retained++) {
        wire_expect(&subscriber);
    }
    nanos time = quick ? 2 * SECOND : 2 * CHECKPOINT_TIME;
    nanos cpu = meter_cpu(site.cluster.redis->pid);
    nanos end = meter_now() + time;
    double frames = 0;
    for (struct delivery frame; meter_now() < end && wire_receive(&subscriber, end, &frame);) {
        frames++;
    }
    cpu = meter_cpu(site.cluster.redis->pid) - cpu;
    wire_close(&subscriber);
    require(frames > rooms * in_units(time, INTERVAL) / 2, "only %.0f frames came", frames);
    stop_loads(&site, frames);
    require_redis_was_used(&site);
    report((struct row){name, "frames per second of Redis CPU, 10,000 busy rooms", "1/s",
                        frames / in_units(cpu, SECOND), 0, (struct target){.least = 100000}});
}

static void node_cpu(const char *name, const void *unused)
{
    (void)unused;
    struct site site;
    site.cluster = rig_start_cluster((struct setup){.pinned = true}, site.nodes);
    struct contender all[NODES + 1];
    for (int i = 0; i < NODES; i++) {
        all[i] = (struct contender){
            .rig = site.nodes[i], .sender = sender_open(site.nodes[i].broker->port, usual_traffic)};
    }
    all[NODES] = contender_start((struct setup){.kind = BARE}, usual_traffic);
    contest_run(all, LENGTH(all));
    double mean = 0;
    for (int i = 0; i < NODES; i++) {
        mean += all[i].total_cost / NODES;
    }
    require_redis_was_used(&site);
    report((struct row){name, "a node's CPU per 110-byte update, against the floor", "us", mean,
                        all[NODES].total_cost, contest_target(1.5, 2.5)});
}

static struct round_trips probe_for(const struct rig *node, nanos time)
{
    struct probe probe;
    probe_connect(&probe, node->broker->port);
    probe_start(&probe);
    meter_sleep_until(meter_now() + time);
    return probe_stop(&probe);
}

static void frozen_redis(const char *name, const void *unused)
{
    (void)unused;
    struct site site;
    /* A round trip within one core differs from one across two by more than what is measured. */
    start_site(&site, true);
    start_loads(&site, scaled(1000), scaled(6000));
    struct round_trips running = probe_for(&site.nodes[0], lasting(4 * SECOND));
    redis_freeze(site.cluster.redis);
    double frames = rig_metric(&site.nodes[0], "frames/sent");
    struct round_trips frozen = probe_for(&site.nodes[0], lasting(4 * SECOND));
    rig_await(&site.nodes[0], "frames/sent", frames + 3 * scaled(1000));
    stop_loads(&site, frames);
    redis_thaw(site.cluster.redis);
    report((struct row){name, "median round trip with Redis frozen, against running", "ms",
                        frozen.median, running.median, (struct target){.most = 1.2}});
    report((struct row){text("%s-worst", name), "the worst one", "ms", frozen.worst,
                        .base = running.worst});
}

/* Restoring a room ends with one shared frame, by which the nodes agree on it again. */
static void recovery(const char *name, const void *unused)
{
    (void)unused;
    unsigned rooms = scaled(200000);
    struct site site;
    start_site(&site, false);
    rig_fill(&site.nodes[0], rooms);
    for (int i = 0; i < NODES; i++) {
        rig_await(&site.nodes[i], "frames/sent", rooms);
    }
    meter_sleep_until(meter_now() + SETTLING);
    double frames[NODES];
    for (int i = 0; i < NODES; i++) {
        frames[i] = rig_metric(&site.nodes[i], "frames/sent");
    }

    redis_kill(site.cluster.redis);
    redis_launch(site.cluster.redis);
    nanos start = meter_now();
    for (int i = 0; i < NODES; i++) {
        rig_await(&site.nodes[i], "frames/sent", frames[i] + rooms);
    }
    report((struct row){name,
                        "agreeing again on 200,000 rooms after Redis lost them",
                        "s",
                        in_units(meter_now() - start, SECOND),
                        0,
                        {.most = 10}});

    start = meter_now();
    struct rig late = rig_start((struct setup){.cluster = &site.cluster});
    rig_await(&late, "frames/sent", rooms);
    report((struct row){text("%s-join", name), "a fourth node serving them all", "s",
                        .value = in_units(meter_now() - start, SECOND)});
}

void measure_cluster(void)
{
    measure("cluster/wait", worst_wait, NULL);
    measure("cluster/commands", redis_commands, NULL);
    measure("cluster/redis-cpu", redis_cpu, NULL);
    measure("cluster/node-cpu", node_cpu, NULL);
    measure("cluster/frozen", frozen_redis, NULL);
    measure("cluster/recovery", recovery, NULL);
}
