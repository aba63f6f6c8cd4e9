/* The broker's events, turned into calls on the instance. The broker's thread. */
#pragma once

#include "broker/api.h"
#include "broker/instance.h"

/* Borrows the instance until events_unregister. */
bool events_register(mosquitto_plugin_id_t *plugin, struct instance *instance);
void events_unregister(mosquitto_plugin_id_t *plugin);
