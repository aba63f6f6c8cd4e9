/* What the benchmark publishes. An update depends only on its number, so two brokers can be given
 * the same bytes. Any thread.
 */
#pragma once

#include "bench/wire.h"

struct update {
    uint64_t number;
    /* How many updates its room had before it. */
    uint64_t turn;
    /* The traffic's `size`. */
    unsigned size;
};

typedef void payload_writer(struct buffer *payload, struct update update);

/* Each round of `rooms` updates has one for every room. */
struct traffic {
    payload_writer *payload;
    /* Its meaning is the payload writer's. */
    unsigned size;
    unsigned rooms;
    /* The topic is these around the room's number; the defaults are "room/" and nothing. */
    const char *topic_start;
    const char *topic_end;
    /* If not 0, the topic ends in a further number below this. */
    unsigned subtopics;
    /* If set, each room's first update sets `size` members, whose keys start like this. */
    const char *key_start;
    /* A room's updates come up to a tenth of a round early or late, as a device's reports do. */
    bool jitters;
    /* Each room is written through one of these; 0 is 1. */
    unsigned connections;
    int qos;
    /* If not 0, about one update in so many is at QoS 1 instead. */
    unsigned acknowledged_one_in;
    bool retain;
    bool websocket;
};

unsigned traffic_room(const struct traffic *traffic, uint64_t number);
/* Both replace what the buffer holds. */
void traffic_topic(const struct traffic *traffic, uint64_t number, struct buffer *topic);
void traffic_payload(const struct traffic *traffic, uint64_t number, struct buffer *payload);

/* The connections to one broker, and their place in the traffic. */
struct sender {
    struct wire *wires;
    struct traffic traffic;
    uint64_t sent;
    struct buffer topic;
    struct buffer payload;
};

struct sender sender_open(int port, struct traffic traffic);
void sender_close(struct sender *sender);
/* Queues the next update, and returns the wire that it is on. */
struct wire *sender_queue(struct sender *sender);
/* Returns once the broker has handled all that was queued. */
void sender_sync(struct sender *sender);
/* Sends a few milliseconds' worth of updates, at most `most`, and waits until they are handled. */
void sender_burst(struct sender *sender, uint64_t most);
/* Sends each room one update. */
void sender_fill(struct sender *sender);
