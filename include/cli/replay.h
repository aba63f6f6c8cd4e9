/* `roomstate replay`. The main thread. */
#pragma once

#include "config/model.h"

/* Runs the capture on standard input through one broker without a store, and prints what its
 * subscribers get. False, having complained, if a line was bad. */
bool replay(const struct config *config);
