/* A minimal MQTT 3.1.1 client on a loopback socket, because a library's client cannot keep a
 * broker busy. One thread at a time per wire. A broken connection ends the program.
 */
#pragma once

#include "base/buffer.h"
#include "base/nanos.h"

struct wire {
    int socket;
    bool websocket;
    uint16_t packet_id;
    long unacknowledged;
    struct buffer out;
    struct buffer in;
    size_t in_used;
};

/* Borrows from the wire until its next call. */
struct delivery {
    struct bytes topic;
    struct bytes payload;
};

/* Connects with a clean session, a client id that the broker picks, and no keep-alive. */
struct wire wire_open(int port);
struct wire wire_open_websocket(int port);
/* Resets the connection, which leaves no port in TIME_WAIT. */
void wire_close(struct wire *wire);

/* Queues a publish. At QoS 2 its PUBREL follows at once, so that the sender never waits. */
void wire_queue(struct wire *wire, struct bytes topic, struct bytes payload, int qos, bool retain);
void wire_flush(struct wire *wire);
/* Sends one unretained message at QoS 0. */
void wire_publish(struct wire *wire, const char *topic, const char *payload);
/* Returns once the broker has handled and acknowledged all that was queued. Drops deliveries. */
void wire_sync(struct wire *wire);

/* Both subscribe at QoS 0. The second waits for the answer, and drops deliveries until then. */
void wire_queue_subscribe(struct wire *wire, const char *filter);
void wire_subscribe(struct wire *wire, const char *filter);
/* False if nothing was delivered by the deadline. */
bool wire_receive(struct wire *wire, nanos deadline, struct delivery *delivery);
/* The next delivery, which must come. */
struct delivery wire_expect(struct wire *wire);

/* The number at the start of a payload. */
double wire_number(struct bytes payload);
/* The number that is a topic's last level. */
uint64_t wire_topic_number(struct bytes topic);
