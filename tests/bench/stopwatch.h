/* Times the plugin's callbacks inside the broker, in the CPU time of the broker's thread. That
 * leaves out Mosquitto's own work, and the time in which the machine ran something else.
 *
 * The stopwatch is a library for LD_PRELOAD. It sees the callbacks of a copy of the plugin in which
 * the imports that start with MOSQUITTO_IMPORTS start with STOPWATCH_IMPORTS instead.
 */
#pragma once

#include "base/nanos.h"

#define MOSQUITTO_IMPORTS "mosquitto_callback_"
#define STOPWATCH_IMPORTS "stopwatch_callback_"

/* Names a folder. Each broker keeps a `struct stopwatch` there, in a file named after its pid. */
#define STOPWATCH_FOLDER_VARIABLE "STOPWATCH_FOLDER"

/* The benchmark may set any of these back to 0. */
struct stopwatch {
    _Atomic nanos longest_call;
    /* From the end of one tick to the end of the next: Mosquitto's work and the plugin's. */
    _Atomic nanos longest_turn;
    _Atomic nanos all_calls;
    _Atomic uint64_t messages;
    _Atomic uint64_t ticks;
};
