#include "bench/traffic.h"

#include "bench/payloads.h"

#define BURST_UPDATES 2000
#define BURST_BYTES (512 * 1024)

struct sender sender_open(int port, struct traffic traffic)
{
    return (struct sender){.wire = traffic.websocket ? wire_open_websocket(port) : wire_open(port),
                           .traffic = traffic};
}

void sender_close(struct sender *sender)
{
    wire_close(&sender->wire);
    buffer_free(&sender->topic);
    buffer_free(&sender->payload);
}

static void write_topic(struct buffer *topic, const struct traffic *traffic, struct update update)
{
    buffer_put(topic, bytes_of(traffic->topic_start ? traffic->topic_start : "room/"));
    put_number(topic, update.number % traffic->rooms);
    if (traffic->topic_end) {
        buffer_put(topic, bytes_of(traffic->topic_end));
    }
    if (traffic->subtopics) {
        put_number(topic, update.turn % traffic->subtopics);
    }
}

void sender_queue(struct sender *sender)
{
    const struct traffic *traffic = &sender->traffic;
    struct update update = {sender->sent, sender->sent / traffic->rooms, traffic->size};
    buffer_rewind(&sender->topic, 0);
    buffer_rewind(&sender->payload, 0);
    write_topic(&sender->topic, traffic, update);
    if (traffic->key_start && update.turn == 0) {
        payload_all_members(&sender->payload, traffic->key_start, traffic->size);
    } else {
        traffic->payload(&sender->payload, update);
    }
    wire_queue(&sender->wire, buffer_bytes(&sender->topic), buffer_bytes(&sender->payload),
               traffic->qos, traffic->retain);
    sender->sent++;
}

void sender_burst(struct sender *sender, uint64_t most)
{
    for (unsigned i = 0; i < most && i < BURST_UPDATES && sender->wire.out.size < BURST_BYTES;
         i++) {
        sender_queue(sender);
    }
    wire_sync(&sender->wire);
}

void sender_fill(struct sender *sender)
{
    for (uint64_t end = sender->sent + sender->traffic.rooms; sender->sent < end;) {
        sender_burst(sender, end - sender->sent);
    }
}
