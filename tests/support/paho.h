/*
 * A copy of the Paho library for one client. Clients of one copy are not independent: a call for
 * one reads the sockets of all, and MQTTClient_receive disconnects its own client when any of them
 * fails. For the main thread.
 */
#pragma once

#include <MQTTClient.h>

#define PAHO_FUNCTIONS(each)                                                                       \
    each(createWithOptions) each(destroy) each(setPublished) each(connect) each(connect5)          \
        each(isConnected) each(disconnect5) each(subscribe) each(subscribe5) each(unsubscribe)     \
            each(unsubscribe5) each(publishMessage) each(publishMessage5)                          \
                each(getPendingDeliveryTokens) each(receive) each(freeMessage) each(free)

/* `connect` is MQTTClient_connect, and so on. */
struct paho {
    void *library;
#define PAHO_POINTER(name) __typeof__(MQTTClient_##name) *(name);
    PAHO_FUNCTIONS(PAHO_POINTER)
    __typeof__(MQTTResponse_free) *free_response;
};

struct paho paho_load(void);
void paho_unload(struct paho *paho);
