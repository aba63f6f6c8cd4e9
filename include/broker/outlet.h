/* Publishing and logging through Mosquitto. The broker's thread. */
#pragma once

#include "rooms/rooms.h"

/* Counts what it publishes in `*published`, which it borrows. */
struct outlet broker_outlet(uint64_t *published);

void broker_log_error(const char *line);
