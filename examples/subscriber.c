/* Prints each frame of the rooms that match a filter, and reconnects until it is interrupted.
 *
 *   cc -o subscriber subscriber.c -lpaho-mqtt3a
 *   ./subscriber tcp://127.0.0.1:1883 'room/+'
 */
#include <MQTTAsync.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct subscriber {
    MQTTAsync client;
    const char *filter;
};

/* A frame's number is its user property "seq". Events have none. */
static MQTTLenString seq_of(const MQTTProperties *properties)
{
    for (int i = 0; i < properties->count; i++) {
        const MQTTProperty *property = &properties->array[i];
        if (property->identifier == MQTTPROPERTY_CODE_USER_PROPERTY &&
            property->value.data.len == 3 && memcmp(property->value.data.data, "seq", 3) == 0) {
            return property->value.value;
        }
    }
    return (MQTTLenString){1, "-"};
}

/* The payload is the room's whole state: replace your copy with it. Empty means deleted. */
static int on_frame(void *context, char *topic, int topic_length, MQTTAsync_message *frame)
{
    (void)context, (void)topic_length;
    MQTTLenString seq = seq_of(&frame->properties);
    printf("%s seq=%.*s %.*s\n", topic, seq.len, seq.data, frame->payloadlen,
           frame->payloadlen ? (const char *)frame->payload : "(deleted)");
    fflush(stdout);
    MQTTAsync_freeMessage(&frame);
    MQTTAsync_free(topic);
    return 1;
}

static void check(int result, const char *step)
{
    if (result != MQTTASYNC_SUCCESS) {
        fprintf(stderr, "subscriber: cannot %s (code %d)\n", step, result);
        _Exit(EXIT_FAILURE);
    }
}

static void on_failure(void *context, MQTTAsync_failureData5 *failure)
{
    (void)context;
    fprintf(stderr, "subscriber: the broker is away or said no (code %d)\n", failure->code);
}

static void on_subscribed(void *context, MQTTAsync_successData5 *success)
{
    (void)context, (void)success;
    fputs("subscriber: subscribed\n", stderr);
}

/* Subscribing on every connect brings each room's retained frame, so a gap heals at once. */
static void on_connected(void *context, char *cause)
{
    (void)cause;
    const struct subscriber *subscriber = context;
    MQTTAsync_responseOptions response = MQTTAsync_responseOptions_initializer;
    response.onSuccess5 = on_subscribed;
    response.onFailure5 = on_failure;
    check(MQTTAsync_subscribe(subscriber->client, subscriber->filter, 1, &response), "subscribe");
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: subscriber tcp://HOST:PORT FILTER\n", stderr);
        return EXIT_FAILURE;
    }
    struct subscriber subscriber = {.filter = argv[2]};
    MQTTAsync_createOptions create = MQTTAsync_createOptions_initializer5;
    check(MQTTAsync_createWithOptions(&subscriber.client, argv[1], "", MQTTCLIENT_PERSISTENCE_NONE,
                                      NULL, &create),
          "use that address");
    MQTTAsync_setMessageArrivedCallback(subscriber.client, NULL, on_frame);
    MQTTAsync_setConnected(subscriber.client, &subscriber, on_connected);

    /* A clean session: frames missed while away are stale, and would only fill the queue. */
    MQTTAsync_connectOptions options = MQTTAsync_connectOptions_initializer5;
    options.cleanstart = 1;
    options.automaticReconnect = 1;
    options.onFailure5 = on_failure;
    check(MQTTAsync_connect(subscriber.client, &options), "connect");

    pause();
    return EXIT_SUCCESS;
}
