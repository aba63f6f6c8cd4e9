/* A paho client that subscribes and discards: the least that a throttler outside the broker does.
 */
#include "bench/peer.h"
#include "support/require.h"
#include "support/text.h"

#include <MQTTClient.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    const char *port = getenv("BROKER_PORT");
    require(port, "BROKER_PORT is not set");
    MQTTClient client;
    MQTTClient_connectOptions options = MQTTClient_connectOptions_initializer;
    require(MQTTClient_create(&client, text("tcp://127.0.0.1:%s", port), "discard",
                              MQTTCLIENT_PERSISTENCE_NONE, NULL) == MQTTCLIENT_SUCCESS &&
                MQTTClient_connect(client, &options) == MQTTCLIENT_SUCCESS &&
                MQTTClient_subscribe(client, PEER_FILTER, 0) == MQTTCLIENT_SUCCESS,
            "cannot subscribe on port %s", port);

    long discarded = 0;
    char *topic;
    int topic_size;
    MQTTClient_message *message;
    while (MQTTClient_receive(client, &topic, &topic_size, &message, 1000) == MQTTCLIENT_SUCCESS) {
        if (!message) {
            continue;
        }
        if (strcmp(topic, PEER_ASK) == 0) {
            const char *answer = text("%ld", discarded);
            MQTTClient_publish(client, PEER_ANSWER, (int)strlen(answer), answer, 0, 0, NULL);
        } else {
            discarded++;
        }
        MQTTClient_freeMessage(&message);
        MQTTClient_free(topic);
    }
    return EXIT_SUCCESS;
}
