/*
 * An MQTT client that records what it receives. For the main thread; one thread of this module's
 * own receives for all clients, so arrival times are good to about a millisecond. Paho takes
 * 100 ms to connect.
 */
#ifndef SUPPORT_CLIENT_H
#define SUPPORT_CLIENT_H

#include <stdbool.h>
#include <stddef.h>

struct client;

struct client_options {
    int port;
    const char *id; /* NULL for a unique one */
    bool mqtt311;   /* instead of MQTT 5 */
    bool lasting;   /* a session that outlives the connection */
    bool websocket;
    const char *username, *password;
    const char *will_topic, *will_payload;
    bool will_retain;
};

/* Lasts until client_free_all. */
struct received {
    char *topic;
    char *payload; /* with a NUL after it */
    size_t size;
    int qos;
    bool retain;    /* on MQTT 5, as it was published */
    long long seq;  /* 0 without that user property, so always on MQTT 3.1.1 */
    int properties; /* how many MQTT 5 properties it had */
    double at_ms;   /* by now_ms */
};

struct publication {
    const char *topic;
    const char *payload;
    size_t size; /* 0 for the payload's strlen */
    int qos;
    bool retain;
    const char *property; /* MQTT 5: a user property with this name and value */
};

enum {
    CLIENT_LOST = -1,
    CLIENT_FIRST_FAILURE_CODE = 0x80
};

/* client_connect(.port = broker->port, .mqtt311 = true). It lasts until client_free_all. */
#define client_connect(...) client_connect_with((struct client_options){__VA_ARGS__})
struct client *client_connect_with(struct client_options options);
/* NULL if the broker does not let it in. */
struct client *client_try_connect(struct client_options options);
bool client_is_connected(struct client *client);
/* What it received stays readable. */
void client_disconnect(struct client *client);
/* MQTT 5: disconnects and has the broker send the will. */
void client_disconnect_with_will(struct client *client);
void client_free_all(void);

void client_subscribe(struct client *client, const char *filter, int qos);
bool client_try_subscribe(struct client *client, const char *filter, int qos);

/* client_publish(client, "a/b", "1", .qos = 1, .retain = true). Waits for the acknowledgement and
 * gives its reason code, which is 0 on MQTT 3.1.1 and at QoS 0, or gives CLIENT_LOST. */
#define client_publish(client, ...)                                                                \
    client_publish_with(client, (struct publication){.topic = __VA_ARGS__})
int client_publish_with(struct client *client, struct publication publication);
/* At QoS 1, and requires a success code. */
void client_update(struct client *client, const char *topic, const char *payload);

/* For load: waits only while 16 publications are unacknowledged. False if the link is lost. */
#define client_send(client, ...)                                                                   \
    client_send_with(client, (struct publication){.topic = __VA_ARGS__})
bool client_send_with(struct client *client, struct publication publication);
/* Waits for all acknowledgements. False if the link is lost. */
bool client_flush(struct client *client);
/* How many publications above QoS 0 were seen to be acknowledged. */
size_t client_acknowledged(struct client *client);
/* A round trip: the broker has handled what this client sent, and what it had sent is here. */
void client_sync(struct client *client);

/* Each looks at the messages on one topic, or on all if it is NULL, oldest first. */
size_t client_count(struct client *client, const char *topic);
/* NULL if there is none. */
const struct received *client_newest(struct client *client, const char *topic);
/* Waits for the message with this index, which counts from 0. */
const struct received *client_await(struct client *client, const char *topic, size_t index);
/* Waits until the newest message has this payload. */
const struct received *client_await_payload(struct client *client, const char *topic,
                                            const char *payload);

#endif
