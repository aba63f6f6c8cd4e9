/* Mosquitto's plugin interface, under the names that 2.0 and 2.1 each give its headers. */
#pragma once

#include <dlfcn.h>
#include <mosquitto.h>
#include <stdbool.h>
#if LIBMOSQUITTO_MAJOR == 2 && LIBMOSQUITTO_MINOR == 0
#include <mosquitto_broker.h>
#include <mosquitto_plugin.h>
#include <mqtt_protocol.h>
/* The member of a tick that 2.1 reads, under the name that it has in 2.0. */
#define next_ms next_ns
#endif

/* The broker that is running, which need not be the one whose headers these are. */
static inline bool broker_is_2_0(void)
{
    return !dlsym(RTLD_DEFAULT, "mosquitto_plugin_set_info");
}
