/* Which clients are bridges. The broker's thread. */
#pragma once

#include "broker/api.h"

enum origin {
    FROM_CLIENT,
    FROM_OWN_BRIDGE,    /* a `connection` in this broker's config */
    FROM_REMOTE_BRIDGE, /* one in another broker's */
};

/* A zeroed one is ready. */
struct bridges {
    void *remote; /* a tsearch tree of the clients that are other brokers' bridges */
};

void bridges_fini(struct bridges *bridges);

/* Call for each publish that is no update. */
void bridges_note_publish(struct bridges *bridges, const struct mosquitto *client,
                          const char *topic);

enum origin bridges_origin(const struct bridges *bridges, const struct mosquitto *client);

/* Call when a connection ends. Returns whether it was a bridge's. */
bool bridges_forget(struct bridges *bridges, const struct mosquitto *client);
