/* The running plugin: the engine, wired to the store, to Redis and to the broker's loop.
 * The broker's thread. */
#pragma once

#include "broker/echoes.h"
#include "broker/monitor.h"
#include "redis/link.h"

struct instance {
    struct config *config;       /* in force */
    struct config *first_config; /* the store and the link borrow from it to the end */
    struct config *old_config;   /* while the engine is reloading, or NULL */
    struct engine *engine;
    struct store *store; /* or NULL */
    struct link *link;   /* or NULL */
    struct monitor monitor;
    struct bridges bridges;
    struct echoes *echoes;

    bool wants_reload; /* set it, and a tick reads the rules file */
    bool has_ticked;
    bool has_warned_of_no_ticks;
    bool has_published; /* since the last tick */
};

/* Takes `config`, on failure too. NULL, with a problem, on failure. */
struct instance *instance_create(struct config *config, struct problem *problem);

/* Hands over to the cluster, saves the store and frees it all. Takes NULL. */
void instance_destroy(struct instance *instance);

/* Does a slice of what is due. Nearly free when nothing is. */
void instance_tick(struct instance *instance);

/* Applies a publish whose route is of this kind, or reports its refusal and gives false.
 * `client_id` may be NULL. */
bool instance_update(struct instance *instance, enum route_kind kind, const struct update *update,
                     const char *topic, const char *client_id);

void instance_disconnect(struct instance *instance, const void *connection);
