/* Publishing and logging through Mosquitto. The broker's thread. */
#pragma once

#include "broker/echoes.h"

/* Where the outlet counts and notes what it publishes. */
struct outlet_context {
    uint64_t *published;
    struct echoes *echoes;
};

/* Borrows the context. */
struct outlet broker_outlet(struct outlet_context *context);

void broker_log_error(const char *line);
