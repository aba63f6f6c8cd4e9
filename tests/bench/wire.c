#include "bench/wire.h"

#include "bench/meter.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define PATIENCE (60 * SECOND)
#define READ_SIZE 16384

/* A packet's first byte. */
enum {
    CONNECT = 0x10,
    CONNACK = 0x20,
    PUBLISH = 0x30,
    PUBACK = 0x40,
    PUBREL = 0x62,
    PUBCOMP = 0x70,
    SUBSCRIBE = 0x82,
    SUBACK = 0x90,
    PINGREQ = 0xc0,
    PINGRESP = 0xd0,
    TYPE_BITS = 0xf0,
};

static const char websocket_mask[4] = {0x37, 0x5a, 0x21, 0x3d};

static void put_u16(struct buffer *out, size_t number)
{
    buffer_put_byte(out, (number >> 8) & 0xff);
    buffer_put_byte(out, number & 0xff);
}

static void put_string(struct buffer *out, struct bytes text)
{
    put_u16(out, text.size);
    buffer_put(out, text);
}

/* On a websocket each packet is one binary frame. Returns where the packet starts. */
static size_t begin_packet(struct wire *wire, unsigned type, size_t body_size)
{
    if (wire->websocket) {
        size_t length_bytes = 1 + (body_size >= 1 << 7) + (body_size >= 1 << 14);
        size_t size = 1 + length_bytes + body_size;
        require(size <= UINT16_MAX, "a packet of %zu bytes is too large for this client", size);
        buffer_put_byte(&wire->out, 0x82);
        buffer_put_byte(&wire->out, 0x80 | (size < 126 ? size : 126));
        if (size >= 126) {
            put_u16(&wire->out, size);
        }
        buffer_put(&wire->out, (struct bytes){websocket_mask, sizeof websocket_mask});
    }
    size_t start = wire->out.size;
    buffer_put_byte(&wire->out, type);
    buffer_put_varint(&wire->out, body_size);
    return start;
}

static void end_packet(struct wire *wire, size_t start)
{
    for (size_t i = start; wire->websocket && i < wire->out.size; i++) {
        wire->out.data[i] = (char)(wire->out.data[i] ^ websocket_mask[(i - start) % 4]);
    }
}

static void read_exactly(struct wire *wire, void *to, size_t size)
{
    require(recv(wire->socket, to, size, MSG_WAITALL) == (ssize_t)size,
            "the broker closed a websocket");
}

static bool read_more(struct wire *wire, nanos deadline)
{
    nanos wait = later(deadline - meter_now(), 0);
    struct pollfd readable = {wire->socket, POLLIN, 0};
    if (ppoll(&readable, 1, &(struct timespec){wait / SECOND, wait % SECOND}, NULL) <= 0) {
        return false;
    }
    struct buffer *in = &wire->in;
    require(buffer_reserve(in, READ_SIZE), "out of memory");
    memmove(in->data, in->data + wire->in_used, in->size - wire->in_used);
    in->size -= wire->in_used;
    wire->in_used = 0;
    if (wire->websocket) {
        unsigned char header[2];
        read_exactly(wire, header, sizeof header);
        require(header[1] < 126, "this client reads only short websocket frames");
        read_exactly(wire, in->data + in->size, header[1]);
        in->size += header[1];
        return true;
    }
    ssize_t size = recv(wire->socket, in->data + in->size, in->capacity - in->size, 0);
    require(size > 0, "the broker closed a connection");
    in->size += (size_t)size;
    return true;
}

/* Reads up to the next packet of this type, counting the acknowledgements on the way. */
static bool read_until(struct wire *wire, unsigned type, nanos deadline, struct bytes *body)
{
    for (;;) {
        struct reader reader = reader_of(buffer_bytes(&wire->in));
        read_bytes(&reader, wire->in_used);
        unsigned found = read_byte(&reader) & TYPE_BITS;
        *body = read_sized(&reader);
        if (reader.failed) {
            if (!read_more(wire, deadline)) {
                return false;
            }
            continue;
        }
        wire->in_used = wire->in.size - reader.left;
        wire->unacknowledged -= found == PUBACK || found == PUBCOMP;
        if (found == type) {
            return true;
        }
    }
}

static struct bytes ask(struct wire *wire, unsigned answer_type)
{
    wire_flush(wire);
    struct bytes body;
    require(read_until(wire, answer_type, meter_now() + PATIENCE, &body),
            "the broker does not answer");
    return body;
}

static void upgrade_to_websocket(struct wire *wire)
{
    buffer_printf(&wire->out, "GET /mqtt HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\n"
                              "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
                              "Sec-WebSocket-Key: cm9vbXN0YXRlLWJlbmNoIQ==\r\n"
                              "Sec-WebSocket-Protocol: mqtt\r\n\r\n");
    wire_flush(wire);
    char answer[1024] = "";
    for (size_t size = 0; size < sizeof answer - 1 && !strstr(answer, "\r\n\r\n"); size++) {
        read_exactly(wire, answer + size, 1);
    }
    require(strstr(answer, " 101 "), "the broker refused a websocket: %s", answer);
}

static struct wire open_wire(int port, bool websocket)
{
    struct wire wire = {socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), .websocket = websocket};
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    require(connect(wire.socket, (struct sockaddr *)&address, sizeof address) == 0,
            "cannot connect to port %d: %m", port);
    setsockopt(wire.socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(wire.socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    if (websocket) {
        upgrade_to_websocket(&wire);
    }
    static const char hello[] = {0, 4, 'M', 'Q', 'T', 'T', 4, 2, 0, 0, 0, 0};
    size_t start = begin_packet(&wire, CONNECT, sizeof hello);
    buffer_put(&wire.out, (struct bytes){hello, sizeof hello});
    end_packet(&wire, start);
    struct bytes answer = ask(&wire, CONNACK);
    require(answer.size == 2 && answer.data[1] == 0, "the broker refused a connection");
    return wire;
}

struct wire wire_open(int port)
{
    return open_wire(port, false);
}

struct wire wire_open_websocket(int port)
{
    return open_wire(port, true);
}

void wire_close(struct wire *wire)
{
    close(wire->socket);
    buffer_free(&wire->in);
    buffer_free(&wire->out);
}

static void put_new_packet_id(struct wire *wire)
{
    wire->packet_id = wire->packet_id % UINT16_MAX + 1;
    put_u16(&wire->out, wire->packet_id);
}

void wire_queue(struct wire *wire, struct bytes topic, struct bytes payload, int qos, bool retain)
{
    size_t size = 2 + topic.size + (qos ? 2 : 0) + payload.size;
    size_t start = begin_packet(wire, PUBLISH | qos << 1 | retain, size);
    put_string(&wire->out, topic);
    if (qos) {
        put_new_packet_id(wire);
        wire->unacknowledged++;
    }
    buffer_put(&wire->out, payload);
    end_packet(wire, start);
    if (qos == 2) {
        start = begin_packet(wire, PUBREL, 2);
        put_u16(&wire->out, wire->packet_id);
        end_packet(wire, start);
    }
}

void wire_flush(struct wire *wire)
{
    require(!wire->out.failed, "out of memory");
    for (size_t sent = 0; sent < wire->out.size;) {
        ssize_t size =
            send(wire->socket, wire->out.data + sent, wire->out.size - sent, MSG_NOSIGNAL);
        require(size > 0, "cannot send to the broker: %m");
        sent += (size_t)size;
    }
    buffer_rewind(&wire->out, 0);
}

void wire_publish(struct wire *wire, const char *topic, const char *payload)
{
    wire_queue(wire, bytes_of(topic), bytes_of(payload), 0, false);
    wire_flush(wire);
}

void wire_sync(struct wire *wire)
{
    end_packet(wire, begin_packet(wire, PINGREQ, 0));
    ask(wire, PINGRESP);
    require(wire->unacknowledged == 0, "%ld publishes got no acknowledgement",
            wire->unacknowledged);
}

void wire_queue_subscribe(struct wire *wire, const char *filter)
{
    size_t start = begin_packet(wire, SUBSCRIBE, 2 + 2 + strlen(filter) + 1);
    put_new_packet_id(wire);
    put_string(&wire->out, bytes_of(filter));
    buffer_put_byte(&wire->out, 0);
    end_packet(wire, start);
}

void wire_subscribe(struct wire *wire, const char *filter)
{
    wire_queue_subscribe(wire, filter);
    struct bytes answer = ask(wire, SUBACK);
    require(answer.size == 3 && answer.data[2] == 0, "cannot subscribe to %s", filter);
}

bool wire_receive(struct wire *wire, nanos deadline, struct delivery *delivery)
{
    struct bytes body;
    if (!read_until(wire, PUBLISH, deadline, &body)) {
        return false;
    }
    struct reader reader = reader_of(body);
    size_t topic_size = (size_t)read_byte(&reader) << 8;
    topic_size |= read_byte(&reader);
    delivery->topic = read_bytes(&reader, topic_size);
    delivery->payload = read_rest(&reader);
    return true;
}

struct delivery wire_expect(struct wire *wire)
{
    struct delivery delivery;
    require(wire_receive(wire, meter_now() + PATIENCE, &delivery), "a message did not come");
    return delivery;
}

double wire_number(struct bytes payload)
{
    char text[32];
    snprintf(text, sizeof text, "%.*s", (int)payload.size, payload.data);
    return strtod(text, NULL);
}

uint64_t wire_topic_number(struct bytes topic)
{
    const char *slash = memrchr(topic.data, '/', topic.size);
    require(slash, "a topic has only one level");
    return (uint64_t)wire_number(bytes_between(slash + 1, topic.data + topic.size));
}
