/* The broker's events, turned into calls on the instance. The broker's thread. */
#pragma once

#include "broker/api.h"
#include "broker/instance.h"

/* One `plugin` line of the broker's config. Zero it, then set the first two, which it borrows. */
struct load {
    mosquitto_plugin_id_t *plugin;
    struct instance *instance;
    bool is_last; /* its message callback has been moved behind other plugins' */
};

/* Borrows the load until events_unregister. */
bool events_register(struct load *load);
void events_unregister(const struct load *load);
