#include "bench/traffic.h"

#include "bench/meter.h"
#include "bench/payloads.h"

#include <stdlib.h>

#define BURST_UPDATES 2000
#define BURST_BYTES (512 * 1024)
#define JITTER_GROUPS 10

unsigned traffic_room(const struct traffic *traffic, uint64_t number)
{
    unsigned room = number % traffic->rooms;
    if (!traffic->jitters) {
        return room;
    }
    /* The rooms of each tenth take their turns in order, but from a random one on. */
    unsigned group = traffic->rooms / JITTER_GROUPS;
    require(group * JITTER_GROUPS == traffic->rooms, "jitter needs rooms in tens");
    return room - room % group + (number + scramble(number / group) % group) % group;
}

void traffic_topic(const struct traffic *traffic, uint64_t number, struct buffer *topic)
{
    buffer_rewind(topic, 0);
    buffer_put(topic, bytes_of(traffic->topic_start ? traffic->topic_start : "room/"));
    put_number(topic, traffic_room(traffic, number));
    if (traffic->topic_end) {
        buffer_put(topic, bytes_of(traffic->topic_end));
    }
    if (traffic->subtopics) {
        put_number(topic, number / traffic->rooms % traffic->subtopics);
    }
}

void traffic_payload(const struct traffic *traffic, uint64_t number, struct buffer *payload)
{
    struct update update = {number, number / traffic->rooms, traffic->size};
    buffer_rewind(payload, 0);
    if (traffic->key_start && update.turn == 0) {
        payload_all_members(payload, traffic->key_start, traffic->size);
    } else {
        traffic->payload(payload, update);
    }
}

struct sender sender_open(int port, struct traffic traffic)
{
    traffic.connections = traffic.connections ? traffic.connections : 1;
    struct wire *wires = calloc(traffic.connections, sizeof *wires);
    require(wires, "out of memory");
    for (unsigned i = 0; i < traffic.connections; i++) {
        wires[i] = traffic.websocket ? wire_open_websocket(port) : wire_open(port);
    }
    return (struct sender){.wires = wires, .traffic = traffic};
}

void sender_close(struct sender *sender)
{
    for (unsigned i = 0; i < sender->traffic.connections; i++) {
        wire_close(&sender->wires[i]);
    }
    free(sender->wires);
    buffer_free(&sender->topic);
    buffer_free(&sender->payload);
}

struct wire *sender_queue(struct sender *sender)
{
    const struct traffic *traffic = &sender->traffic;
    uint64_t number = sender->sent++;
    traffic_topic(traffic, number, &sender->topic);
    traffic_payload(traffic, number, &sender->payload);
    bool is_picked =
        traffic->acknowledged_one_in && scramble(~number) % traffic->acknowledged_one_in == 0;
    struct wire *wire = &sender->wires[traffic_room(traffic, number) % traffic->connections];
    wire_queue(wire, buffer_bytes(&sender->topic), buffer_bytes(&sender->payload),
               is_picked ? 1 : traffic->qos, traffic->retain);
    return wire;
}

void sender_sync(struct sender *sender)
{
    /* All are sent before any is waited for, so that the broker reads them side by side. */
    for (unsigned i = 1; i < sender->traffic.connections; i++) {
        wire_flush(&sender->wires[i]);
    }
    for (unsigned i = 0; i < sender->traffic.connections; i++) {
        wire_sync(&sender->wires[i]);
    }
}

void sender_burst(struct sender *sender, uint64_t most)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < most && i < BURST_UPDATES && bytes < BURST_BYTES; i++) {
        sender_queue(sender);
        bytes += sender->topic.size + sender->payload.size;
    }
    sender_sync(sender);
}

void sender_fill(struct sender *sender)
{
    for (uint64_t end = sender->sent + sender->traffic.rooms; sender->sent < end;) {
        sender_burst(sender, end - sender->sent);
    }
}
