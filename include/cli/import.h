/* `roomstate import`. The main thread. */
#pragma once

#include "config/model.h"

/* Folds the capture on standard input into the config's store. `user` is Mosquitto's option of
 * that name, or NULL; a process that runs as root gives that up for good. False, having complained,
 * on failure. */
bool import(const struct config *config, const char *user);
