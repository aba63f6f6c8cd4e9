/* Which clients are bridges. The broker's thread. */
#pragma once

#include "broker/api.h"
#include "broker/echoes.h"

struct bridges {
    struct table remote; /* by the address of the broker's client */
};

/* False when out of memory. bridges_fini also takes one that is zeroed. */
bool bridges_init(struct bridges *bridges, uint64_t seed);
void bridges_fini(struct bridges *bridges);

/* Call for each publish that is no update. */
void bridges_note_publish(struct bridges *bridges, const struct mosquitto *client,
                          const char *topic);

enum origin bridges_origin(const struct bridges *bridges, const struct mosquitto *client);

/* Call when a connection ends. Returns whether it was a bridge's. */
bool bridges_forget(struct bridges *bridges, const struct mosquitto *client);
