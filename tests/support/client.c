/* Paho runs here without its own thread, with which every subscribe would sleep for 10 ms. */
#include "support/client.h"

#include "support/paho.h"
#include "support/text.h"
#include "support/wait.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WINDOW = 16 /* below Mosquitto's receive maximum, at which Paho would sleep */
};

struct client {
    pthread_mutex_t lock;
    struct paho paho;
    MQTTClient handle; /* NULL once disconnected */
    bool mqtt5;
    size_t sent, acknowledged;
    int reason_code;
    struct received **messages;
    size_t count, capacity;
    struct client *next;
};

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct client *all_clients;

static void enter(struct client *client)
{
    pthread_mutex_lock(&client->lock);
}

static void leave(struct client *client)
{
    pthread_mutex_unlock(&client->lock);
}

static void *checked(void *allocation)
{
    if (!allocation) {
        abort();
    }
    return allocation;
}

static long long seq_of(const MQTTProperties *properties)
{
    for (int i = 0; i < properties->count; i++) {
        const MQTTProperty *property = &properties->array[i];
        if (property->identifier == MQTTPROPERTY_CODE_USER_PROPERTY &&
            property->value.data.len == 3 && memcmp(property->value.data.data, "seq", 3) == 0) {
            char digits[32];
            snprintf(digits, sizeof digits, "%.*s", property->value.value.len,
                     property->value.value.data);
            return strtoll(digits, NULL, 10);
        }
    }
    return 0;
}

static void record(struct client *client, const char *topic, const MQTTClient_message *message)
{
    size_t size = (size_t)message->payloadlen;
    struct received *copy = checked(malloc(sizeof *copy));
    *copy = (struct received){.topic = checked(strdup(topic)),
                              .payload = checked(calloc(size + 1, 1)),
                              .size = size,
                              .qos = message->qos,
                              .retain = message->retained,
                              .seq = seq_of(&message->properties),
                              .properties = message->properties.count,
                              .at_ms = now_ms()};
    memcpy(copy->payload, message->payload, size);
    if (client->count == client->capacity) {
        client->capacity = client->capacity * 2 + 16;
        client->messages =
            checked(reallocarray(client->messages, client->capacity, sizeof(struct received *)));
    }
    client->messages[client->count++] = copy;
}

static bool is_connected(const struct client *client)
{
    return client->handle && client->paho.isConnected(client->handle);
}

/* Only while connected: Paho forgets what was in flight when a clean session ends. */
static bool count_acknowledgements(struct client *client)
{
    if (client->acknowledged == client->sent || !is_connected(client)) {
        return false;
    }
    MQTTClient_deliveryToken *tokens = NULL;
    client->paho.getPendingDeliveryTokens(client->handle, &tokens);
    size_t pending = 0, before = client->acknowledged;
    if (tokens) {
        while (tokens[pending] != -1) {
            pending++;
        }
        client->paho.free(tokens);
    }
    client->acknowledged = client->sent - pending;
    return client->acknowledged > before;
}

static bool take_message(struct client *client)
{
    char *topic = NULL;
    int topic_size;
    MQTTClient_message *message = NULL;
    if (is_connected(client)) {
        client->paho.receive(client->handle, &topic, &topic_size, &message, 0);
    }
    if (!message) {
        return false;
    }
    record(client, topic, message);
    client->paho.freeMessage(&message);
    client->paho.free(topic);
    return true;
}

/* False if nothing came. Leaves out a client that is in a call, so that the others do not wait. */
static bool receive_once(void)
{
    bool busy = false;
    pthread_mutex_lock(&list_lock);
    for (struct client *client = all_clients; client; client = client->next) {
        if (pthread_mutex_trylock(&client->lock) == 0) {
            busy |= take_message(client);
            busy |= count_acknowledgements(client);
            leave(client);
        }
    }
    pthread_mutex_unlock(&list_lock);
    return busy;
}

static void *keep_receiving(void *unused)
{
    for (;;) {
        if (!receive_once()) {
            sleep_ms(1);
        }
    }
    return unused;
}

static void start_receiving(void)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, keep_receiving, NULL) == 0, "cannot start a thread");
}

static void note_reason_code(void *context, int token, int packet_type, MQTTProperties *properties,
                             enum MQTTReasonCodes code)
{
    (void)token, (void)packet_type, (void)properties;
    ((struct client *)context)->reason_code = (int)code;
}

static int code_of(const struct client *client, MQTTResponse response)
{
    int code = response.reasonCode;
    client->paho.free_response(response);
    return code;
}

/* Borrows the property. `size` is that of its value in a packet. */
static MQTTProperties only(MQTTProperty *property, size_t size)
{
    return (MQTTProperties){.count = 1, .max_count = 1, .length = 1 + (int)size, .array = property};
}

/* Nagle's algorithm would hold a publish for 40 ms. Paho has no option for it, and does not tell
 * its socket, so this turns it off on every connection to the port. */
static void send_without_delay(int port)
{
    for (int socket = 0; socket < FD_SETSIZE; socket++) {
        struct sockaddr_in peer = {0};
        if (getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
            peer.sin_family == AF_INET && ntohs(peer.sin_port) == port) {
            setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        }
    }
}

static bool open_session(struct client *client, const struct client_options *options)
{
    MQTTClient_connectOptions connect = MQTTClient_connectOptions_initializer;
    MQTTClient_willOptions will = MQTTClient_willOptions_initializer;
    will.topicName = options->will_topic;
    will.message = options->will_payload;
    will.retained = options->will_retain;
    connect.will = options->will_topic ? &will : NULL;
    connect.username = options->username;
    connect.password = options->password;
    connect.reliable = 0;
    connect.maxInflightMessages = 2 * WINDOW;
    connect.keepAliveInterval = 600;
    if (!client->mqtt5) {
        connect.MQTTVersion = MQTTVERSION_3_1_1;
        connect.cleansession = !options->lasting;
        return client->paho.connect(client->handle, &connect) == MQTTCLIENT_SUCCESS;
    }
    connect.MQTTVersion = MQTTVERSION_5;
    connect.cleansession = 0;
    connect.cleanstart = !options->lasting;
    MQTTProperty expiry = {.identifier = MQTTPROPERTY_CODE_SESSION_EXPIRY_INTERVAL,
                           .value.integer4 = options->lasting ? 3600 : 0};
    MQTTProperties properties = only(&expiry, sizeof expiry.value.integer4);
    client->paho.setPublished(client->handle, client, note_reason_code);
    int code = code_of(client, client->paho.connect5(client->handle, &connect, &properties, NULL));
    return code == MQTTREASONCODE_SUCCESS;
}

struct client *client_try_connect(struct client_options options)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static int clients;
    pthread_once(&once, start_receiving);
    const char *id = options.id ? options.id : text("test-%d-%d", getpid(), ++clients);
    const char *address = text("%s://127.0.0.1:%d", options.websocket ? "ws" : "tcp", options.port);
    MQTTClient_createOptions create = MQTTClient_createOptions_initializer;
    create.MQTTVersion = options.mqtt311 ? MQTTVERSION_3_1_1 : MQTTVERSION_5;
    struct client *client = checked(calloc(1, sizeof *client));
    *client = (struct client){PTHREAD_MUTEX_INITIALIZER, paho_load(), .mqtt5 = !options.mqtt311};
    bool connected =
        client->paho.createWithOptions(&client->handle, address, id, MQTTCLIENT_PERSISTENCE_NONE,
                                       NULL, &create) == 0 &&
        open_session(client, &options);
    send_without_delay(options.port);

    pthread_mutex_lock(&list_lock);
    client->next = all_clients;
    all_clients = client;
    pthread_mutex_unlock(&list_lock);
    return connected ? client : NULL;
}

struct client *client_connect_with(struct client_options options)
{
    struct client *client = client_try_connect(options);
    require(client, "cannot connect to port %d", options.port);
    return client;
}

bool client_is_connected(struct client *client)
{
    enter(client);
    bool connected = is_connected(client);
    leave(client);
    return connected;
}

static void disconnect(struct client *client, enum MQTTReasonCodes reason)
{
    enter(client);
    if (is_connected(client)) {
        client->paho.disconnect5(client->handle, 0, reason, NULL);
    }
    if (client->handle) {
        client->paho.destroy(&client->handle);
    }
    leave(client);
}

void client_disconnect(struct client *client)
{
    disconnect(client, MQTTREASONCODE_NORMAL_DISCONNECTION);
}

void client_disconnect_with_will(struct client *client)
{
    disconnect(client, MQTTREASONCODE_DISCONNECT_WITH_WILL_MESSAGE);
}

void client_free_all(void)
{
    while (all_clients) {
        struct client *client = all_clients;
        client_disconnect(client);
        pthread_mutex_lock(&list_lock);
        all_clients = client->next;
        pthread_mutex_unlock(&list_lock);
        for (size_t i = 0; i < client->count; i++) {
            free(client->messages[i]->topic);
            free(client->messages[i]->payload);
            free(client->messages[i]);
        }
        free(client->messages);
        paho_unload(&client->paho);
        free(client);
    }
}

bool client_try_subscribe(struct client *client, const char *filter, int qos)
{
    MQTTSubscribe_options options = MQTTSubscribe_options_initializer;
    options.retainAsPublished = 1;
    enter(client);
    int code =
        client->mqtt5
            ? code_of(client, client->paho.subscribe5(client->handle, filter, qos, &options, NULL))
            : client->paho.subscribe(client->handle, filter, qos);
    leave(client);
    return code >= 0 && code < CLIENT_FIRST_FAILURE_CODE;
}

void client_subscribe(struct client *client, const char *filter, int qos)
{
    require(client_try_subscribe(client, filter, qos), "cannot subscribe to %s", filter);
}

void client_sync(struct client *client)
{
    const char *filter = "never/subscribed";
    enter(client);
    int code = client->mqtt5
                   ? code_of(client, client->paho.unsubscribe5(client->handle, filter, NULL))
                   : client->paho.unsubscribe(client->handle, filter);
    while (take_message(client)) {
    }
    leave(client);
    require(code >= 0, "the broker does not answer");
}

size_t client_acknowledged(struct client *client)
{
    enter(client);
    size_t acknowledged = client->acknowledged;
    leave(client);
    return acknowledged;
}

static bool await_in_flight(struct client *client, size_t most)
{
    double deadline = now_ms() + PATIENCE_MS;
    while (client->sent - client_acknowledged(client) > most) {
        if (!client_is_connected(client)) {
            return false;
        }
        require(now_ms() < deadline, "the broker does not acknowledge");
        if (!receive_once()) {
            sleep_ms(0.05);
        }
    }
    return true;
}

bool client_flush(struct client *client)
{
    return await_in_flight(client, 0);
}

bool client_send_with(struct client *client, struct publication publication)
{
    if (!await_in_flight(client, WINDOW - 1)) {
        return false;
    }
    MQTTClient_message message = MQTTClient_message_initializer;
    message.payload = (void *)publication.payload;
    message.payloadlen = (int)(publication.size ? publication.size : strlen(publication.payload));
    message.qos = publication.qos;
    message.retained = publication.retain;

    MQTTProperty property = {.identifier = MQTTPROPERTY_CODE_USER_PROPERTY};
    if (publication.property) {
        MQTTLenString name = {(int)strlen(publication.property), (char *)publication.property};
        property.value.data = property.value.value = name;
        message.properties = only(&property, 2 * (2 + (size_t)name.len));
    }

    enter(client);
    client->reason_code = 0;
    int code = client->mqtt5
                   ? code_of(client, client->paho.publishMessage5(client->handle, publication.topic,
                                                                  &message, NULL))
                   : client->paho.publishMessage(client->handle, publication.topic, &message, NULL);
    client->sent += code == MQTTCLIENT_SUCCESS && publication.qos > 0;
    leave(client);
    return code == MQTTCLIENT_SUCCESS;
}

int client_publish_with(struct client *client, struct publication publication)
{
    return client_flush(client) && client_send_with(client, publication) && client_flush(client)
               ? client->reason_code
               : CLIENT_LOST;
}

void client_update(struct client *client, const char *topic, const char *payload)
{
    int code = client_publish(client, topic, payload, .qos = 1);
    require(code >= 0 && code < CLIENT_FIRST_FAILURE_CODE, "publishing %.200s to %.200s gave %d",
            payload, topic, code);
}

static bool is_on(const struct received *message, const char *topic)
{
    return !topic || strcmp(message->topic, topic) == 0;
}

size_t client_count(struct client *client, const char *topic)
{
    size_t count = 0;
    enter(client);
    for (size_t i = 0; i < client->count; i++) {
        count += is_on(client->messages[i], topic);
    }
    leave(client);
    return count;
}

const struct received *client_newest(struct client *client, const char *topic)
{
    const struct received *found = NULL;
    enter(client);
    for (size_t i = client->count; i > 0 && !found; i--) {
        found = is_on(client->messages[i - 1], topic) ? client->messages[i - 1] : NULL;
    }
    leave(client);
    return found;
}

static const struct received *message_at(struct client *client, const char *topic, size_t index)
{
    const struct received *found = NULL;
    enter(client);
    if (!topic) {
        found = index < client->count ? client->messages[index] : NULL;
    }
    for (size_t i = 0; topic && i < client->count && !found; i++) {
        found = is_on(client->messages[i], topic) && index-- == 0 ? client->messages[i] : NULL;
    }
    leave(client);
    return found;
}

const struct received *client_await(struct client *client, const char *topic, size_t index)
{
    const struct received *message;
    require(holds_within(PATIENCE_MS, (message = message_at(client, topic, index))),
            "message %zu on %s never came", index, topic ? topic : "any topic");
    return message;
}

const struct received *client_await_payload(struct client *client, const char *topic,
                                            const char *payload)
{
    const struct received *newest;
    require(holds_within(PATIENCE_MS, (newest = client_newest(client, topic)) &&
                                          newest->size == strlen(payload) &&
                                          strcmp(newest->payload, payload) == 0),
            "on %s\n  expected %.500s\n  received %.500s", topic ? topic : "any topic", payload,
            newest ? newest->payload : "nothing");
    return newest;
}
