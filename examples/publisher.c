/* Publishes each line of standard input as one update, and reports those that are refused.
 *
 *   cc -o publisher publisher.c -lpaho-mqtt3c
 *   echo '{"left":"ON"}' | ./publisher tcp://127.0.0.1:1883 room/1
 */
#include <MQTTClient.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct answer {
    sem_t arrived;
    enum MQTTReasonCodes reason;
};

static void on_answer(void *context, int token, int packet_type, MQTTProperties *properties,
                      enum MQTTReasonCodes reason)
{
    (void)token, (void)packet_type, (void)properties;
    struct answer *answer = context;
    answer->reason = reason;
    sem_post(&answer->arrived);
}

static void on_connection_lost(void *context, char *cause)
{
    (void)context, (void)cause;
    fputs("publisher: lost the connection\n", stderr);
    _Exit(EXIT_FAILURE);
}

/* Never called, as nothing is subscribed to, but paho requires one. */
static int on_message(void *context, char *topic, int topic_length, MQTTClient_message *message)
{
    (void)context, (void)topic_length;
    MQTTClient_freeMessage(&message);
    MQTTClient_free(topic);
    return 1;
}

static void check(int result, const char *step)
{
    if (result != MQTTCLIENT_SUCCESS) {
        fprintf(stderr, "publisher: cannot %s (code %d)\n", step, result);
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: publisher tcp://HOST:PORT TOPIC < one-update-per-line\n", stderr);
        return EXIT_FAILURE;
    }
    struct answer answer;
    sem_init(&answer.arrived, 0, 0);

    /* Only MQTT 5 at QoS 1 or 2 can tell a publisher that its update was refused. */
    MQTTClient client;
    MQTTClient_createOptions create = MQTTClient_createOptions_initializer;
    create.MQTTVersion = MQTTVERSION_5;
    check(MQTTClient_createWithOptions(&client, argv[1], "", MQTTCLIENT_PERSISTENCE_NONE, NULL,
                                       &create),
          "use that address");
    MQTTClient_setCallbacks(client, NULL, on_connection_lost, on_message, NULL);
    MQTTClient_setPublished(client, &answer, on_answer);

    MQTTClient_connectOptions options = MQTTClient_connectOptions_initializer5;
    MQTTResponse connected = MQTTClient_connect5(client, &options, NULL, NULL);
    check(connected.reasonCode, "connect");
    MQTTResponse_free(connected);

    unsigned long accepted = 0, refused = 0;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) >= 0) {
        int length = (int)strcspn(line, "\n");
        check(MQTTClient_publish5(client, argv[2], length, line, 1, 0, NULL, NULL).reasonCode,
              "publish");
        sem_wait(&answer.arrived);
        /* Every code below 0x80 is success. An accepted update gets 0x10. */
        if (answer.reason < MQTTREASONCODE_UNSPECIFIED_ERROR) {
            accepted++;
        } else {
            refused++;
            fprintf(stderr, "publisher: line %lu was refused\n", accepted + refused);
        }
    }
    free(line);

    MQTTClient_disconnect5(client, 1000, MQTTREASONCODE_NORMAL_DISCONNECTION, NULL);
    MQTTClient_destroy(&client);
    printf("%lu accepted, %lu refused\n", accepted, refused);
    return refused ? EXIT_FAILURE : EXIT_SUCCESS;
}
