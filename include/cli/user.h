/* Which user the broker opens its store as. The main thread. */
#pragma once

#include <stdbool.h>

/* Makes a process that runs as root that user, so that the broker can open the files it makes.
 * `configured` is Mosquitto's `user` option, or NULL. False, having complained, on failure. */
bool become_broker_user(const char *store_path, const char *configured);
