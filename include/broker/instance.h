/* The running plugin: the core, wired to the store, to Redis and to the broker's loop.
 * The broker's thread. */
#pragma once

#include "broker/bridges.h"
#include "broker/monitor.h"
#include "broker/outlet.h"
#include "redis/link.h"

struct instance {
    struct config *config;
    struct rooms *rooms;
    struct store *store;     /* or NULL */
    struct cluster *cluster; /* or NULL, and then so is `link` */
    struct link *link;
    struct monitor monitor;
    struct bridges bridges;
    struct echoes *echoes;
    struct outlet_context outlet;

    bool has_ticked;
    bool has_warned_of_no_ticks;
    uint64_t published;
    uint64_t published_before; /* as of the last instance_settle */
    uint64_t published_by_last_tick;
    uint64_t slice;         /* how many messages one tick may publish */
    nanos full_slice_ended; /* 0 unless the last tick used up its slice */

    struct intake intake;
};

/* Takes `config`, on failure too. NULL, with a problem, on failure. */
struct instance *instance_create(struct config *config, struct problem *problem);

/* Hands over to the cluster, saves the store and frees it all. Takes NULL. */
void instance_destroy(struct instance *instance);

/* Does a slice of what is due. Nearly free when nothing is. */
void instance_tick(struct instance *instance);

/* Call after the rooms were given something, before returning to the broker: it journals what
 * must not be lost, passes commands on and moves the deadline. `is_acknowledged`: a client is about
 * to be told that its update arrived. */
void instance_settle(struct instance *instance, bool is_acknowledged);
