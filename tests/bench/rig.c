#include "bench/rig.h"

#include "bench/payloads.h"
#include "support/model.h"
#include "support/port.h"
#include "support/scratch.h"
#include "support/text.h"

#include <math.h>
#include <sched.h>
#include <unistd.h>

#define SAMPLED_ROOMS 3
#define AWAIT_MOST (30 * SECOND)
#define STORED_ROOM_LEAST 80

/* No limit on queues, so that a peer that falls behind within a turn loses nothing. */
#define COMMON_LINES "sys_interval 1\nconnection_messages false\nmax_queued_messages 0\n"

#define STORE_NAME "rooms.db"

static struct rig launch(struct setup setup)
{
    struct rig rig = {.kind = setup.kind};
    const char *lines =
        text(COMMON_LINES "set_tcp_nodelay %s\n", setup.no_delay ? "true" : "false");
    if (setup.websocket) {
        rig.websocket_port = port_reserve();
        lines = text("%slistener %d 127.0.0.1\nprotocol websockets\nsocket_domain ipv4\n", lines,
                     rig.websocket_port);
    }
    if (setup.kind != BARE) {
        lines = text("plugin_opt_store %s\n%s%s",
                     setup.kind == WITH_STORE ? "@DIR@/" STORE_NAME : "none",
                     setup.options ? setup.options : "", lines);
    }
    if (setup.cluster) {
        setup.cluster->lines = lines;
        rig.broker = cluster_join(setup.cluster)->broker;
    } else {
        rig.broker = broker_new();
        broker_configure(rig.broker, BROKER_LISTENER "%s%s",
                         setup.kind == BARE ? "" : BROKER_PLUGIN, lines);
        broker_launch(rig.broker);
    }
    rig.store = broker_file(rig.broker, STORE_NAME);
    return rig;
}

static void pin(cpu_set_t cores)
{
    require(sched_setaffinity(0, sizeof cores, &cores) == 0, "cannot choose a core");
}

struct rig rig_start(struct setup setup)
{
    if (!setup.pinned) {
        return launch(setup);
    }
    cpu_set_t others;
    require(sched_getaffinity(getppid(), sizeof others, &others) == 0, "cannot list the cores");
    int last = CPU_SETSIZE - 1;
    while (!CPU_ISSET(last, &others)) {
        last--;
    }
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(last, &own);
    if (CPU_COUNT(&others) > 1) {
        CPU_CLR(last, &others);
    }
    pin(own);
    struct rig rig = launch(setup);
    pin(others);
    return rig;
}

struct cluster rig_start_cluster(struct setup setup, struct rig nodes[NODES])
{
    struct cluster cluster = cluster_new("");
    setup.cluster = &cluster;
    for (int i = 0; i < NODES; i++) {
        nodes[i] = rig_start(setup);
    }
    for (int i = 0; i < NODES; i++) {
        rig_await(&nodes[i], "redis/connected", 1);
        rig_await(&nodes[i], "redis/nodes", NODES);
    }
    return cluster;
}

void rig_fill(const struct rig *rig, unsigned rooms)
{
    struct traffic traffic = {payload_readings, .rooms = rooms, .retain = true};
    struct sender sender = sender_open(rig->broker->port, traffic);
    sender_fill(&sender);
    sender_close(&sender);
}

static double await_range(const struct rig *rig, const char *topic, double least, double most)
{
    struct wire wire = wire_open(rig->broker->port);
    wire_subscribe(&wire, topic);
    nanos deadline = meter_now() + AWAIT_MOST;
    double number = -1;
    while (number < least || number > most) {
        struct delivery delivery;
        require(wire_receive(&wire, deadline, &delivery), "%s stays at %.0f, not %.0f", topic,
                number, least);
        number = wire_number(delivery.payload);
    }
    wire_close(&wire);
    return number;
}

double rig_await(const struct rig *rig, const char *name, double least)
{
    return await_range(rig, text("$SYS/roomstate/%s", name), least, INFINITY);
}

void rig_await_none(const struct rig *rig, const char *name)
{
    await_range(rig, text("$SYS/roomstate/%s", name), 0, 0);
}

double rig_metric(const struct rig *rig, const char *name)
{
    return rig_await(rig, name, 0);
}

void rig_await_retained(const struct rig *rig, double least)
{
    await_range(rig, "$SYS/broker/retained messages/count", least, INFINITY);
}

/* All packets, because Mosquitto 2.0's count of publishes leaves QoS 2 out. */
void rig_await_packets(const struct rig *rig, uint64_t least)
{
    await_range(rig, "$SYS/broker/messages/received", (double)least, INFINITY);
}

void rig_await_checkpoint(const struct rig *rig, unsigned rooms)
{
    nanos deadline = meter_now() + AWAIT_MOST;
    meter_sleep_until(meter_now() + CHECKPOINT_TIME);
    size_t size = 0;
    for (size_t before = 0; size != before || size < (size_t)rooms * STORED_ROOM_LEAST;) {
        require(meter_now() < deadline, "%u rooms left only %zu bytes in the store", rooms, size);
        meter_sleep_until(meter_now() + SECOND / 2);
        before = size;
        size = file_size(rig->store) + file_size(text("%s-wal", rig->store));
    }
}

void rig_check(const struct rig *rig, uint64_t updates, double frames)
{
    if (rig->kind == BARE) {
        rig_await_packets(rig, updates);
        return;
    }
    require(!broker_log_count(rig->broker, "roomstate: refused"), "updates were refused");
    double received = rig_await(rig, "updates/received", (double)updates);
    require(received == (double)updates, "%.0f updates were received of %.0f", received,
            (double)updates);
    require(rig_metric(rig, "updates/refused") == 0, "updates were refused");
    rig_await(rig, "frames/sent", frames);
    require(rig->kind != WITH_STORE || rig_metric(rig, "store/ok") == 1, "the store has failed");
}

static json_t *merged_room(const struct sender *sender, unsigned room)
{
    json_t *state = NULL;
    struct buffer payload = {0};
    for (uint64_t number = 0; number < sender->sent; number++) {
        if (traffic_room(&sender->traffic, number) == room) {
            traffic_payload(&sender->traffic, number, &payload);
            json_t *patch = model_load(buffer_bytes(&payload));
            state = model_merge(state, patch, false);
            json_decref(patch);
        }
    }
    buffer_free(&payload);
    return state;
}

void rig_check_merged(const struct rig *rig, const struct sender *sender)
{
    for (unsigned i = 0; i < SAMPLED_ROOMS; i++) {
        unsigned room = (sender->traffic.rooms - 1) * i / (SAMPLED_ROOMS - 1);
        json_t *expected = merged_room(sender, room);
        struct wire wire = wire_open(rig->broker->port);
        wire_subscribe(&wire, text("room/%u", room));
        nanos deadline = meter_now() + AWAIT_MOST;
        for (bool matches = false; !matches;) {
            struct delivery frame;
            require(wire_receive(&wire, deadline, &frame), "room/%u never showed %.500s", room,
                    json_dumps(expected, JSON_COMPACT | JSON_SORT_KEYS));
            matches = model_matches(expected, frame.payload);
        }
        wire_close(&wire);
        json_decref(expected);
    }
}
