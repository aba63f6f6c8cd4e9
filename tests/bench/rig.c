#include "bench/rig.h"

#include "bench/payloads.h"
#include "support/port.h"
#include "support/scratch.h"
#include "support/text.h"

#include <jansson.h>
#include <math.h>

#define SAMPLED_ROOMS 3
#define AWAIT_MOST (30 * SECOND)
#define STORED_ROOM_LEAST 80

/* No limit on queues, so that a peer that falls behind within a turn loses nothing. */
#define COMMON_LINES "sys_interval 1\nconnection_messages false\nmax_queued_messages 0\n"

static const char *plugin_lines(struct setup setup, const char *store)
{
    if (setup.kind == BARE) {
        return "";
    }
    const char *redis = setup.redis ? text("plugin_opt_redis %s\n", setup.redis->url) : "";
    return text(BROKER_PLUGIN "plugin_opt_store %s\n%s%s",
                setup.kind == WITH_STORE ? store : "none", redis,
                setup.options ? setup.options : "");
}

struct rig rig_start(struct setup setup)
{
    struct rig rig = {.kind = setup.kind, .broker = broker_new()};
    rig.store = broker_file(rig.broker, "rooms.db");
    const char *websocket = "";
    if (setup.websocket) {
        rig.websocket_port = port_reserve();
        websocket = text("listener %d 127.0.0.1\nprotocol websockets\nsocket_domain ipv4\n",
                         rig.websocket_port);
    }
    broker_configure(rig.broker, BROKER_LISTENER COMMON_LINES "set_tcp_nodelay %s\n%s%s",
                     setup.no_delay ? "true" : "false", websocket, plugin_lines(setup, rig.store));
    broker_launch(rig.broker);
    return rig;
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

void rig_await_cluster(const struct rig *rig)
{
    rig_await(rig, "redis/connected", 1);
    rig_await(rig, "redis/nodes", NODES);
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

static json_t *load(struct bytes payload)
{
    return json_loadb(payload.data, payload.size, 0, NULL);
}

static json_t *merged_room(const struct sender *sender, unsigned room)
{
    json_t *state = json_object();
    struct buffer payload = {0};
    for (uint64_t number = 0; number < sender->sent; number++) {
        if (traffic_room(&sender->traffic, number) == room) {
            traffic_payload(&sender->traffic, number, &payload);
            json_t *patch = load(buffer_bytes(&payload));
            require(json_object_update_recursive(state, patch) == 0, "an update is no object");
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
            json_t *shown = load(frame.payload);
            matches = json_equal(expected, shown);
            json_decref(shown);
        }
        wire_close(&wire);
        json_decref(expected);
    }
}
