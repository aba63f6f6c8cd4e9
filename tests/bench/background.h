/* Threads that use a broker while the main thread measures or disturbs it. The functions are for
 * the main thread, and the structs must stay in place from start to stop.
 */
#pragma once

#include "bench/traffic.h"

#include <pthread.h>
#include <stdatomic.h>

/* Sends traffic at a steady rate. */
struct load {
    /* Updates a second; may be changed at any time. */
    atomic_uint rate;
    atomic_bool stopping;
    struct sender sender;
    pthread_t thread;
};

/* Takes the sender. */
void load_start(struct load *load, struct sender sender, unsigned rate);
/* Returns how many updates the sender has sent in all. Ends the program if it fell behind. */
uint64_t load_stop(struct load *load);

/* Counts deliveries. It sleeps between them, so the broker pays for waking it, as for any client.
 */
struct counter {
    _Atomic uint64_t count;
    atomic_bool stopping;
    struct wire wire;
    pthread_t thread;
};

/* Returns once it has subscribed. */
void counter_start(struct counter *counter, int port, const char *filter);
void counter_stop(struct counter *counter);

/* Times round trips on a topic that is not the plugin's, one after another. */
struct probe {
    atomic_bool stopping;
    struct wire wire;
    struct buffer samples;
    pthread_t thread;
};

/* In milliseconds. */
struct round_trips {
    double median;
    double worst;
};

/* Apart from starting, so that a broker can be probed from the instant it is thawed. */
void probe_connect(struct probe *probe, int port);
void probe_start(struct probe *probe);
struct round_trips probe_stop(struct probe *probe);
