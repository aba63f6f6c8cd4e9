/* A real Redis in cluster mode: three masters, each with a replica. For the main thread. */
#pragma once

#include "support/redis_server.h"

#define REDIS_NODES 6

/* At first, node i + 3 is the replica of node i. */
struct redis_cluster {
    struct redis_server *nodes[REDIS_NODES];
};

/* Takes the options of redis_start. Returns when all nodes agree. The node timeout is then so
 * long that a busy machine causes no failover. */
#define redis_cluster_start(...) redis_cluster_start_with((struct redis_options){__VA_ARGS__})
struct redis_cluster redis_cluster_start_with(struct redis_options options);

/* CONFIG SET on every running node. */
void redis_cluster_set(const struct redis_cluster *cluster, const char *name, const char *value);

/* The index of the master that had the key's slot at first. */
int redis_cluster_first_master(const struct redis_cluster *cluster, const char *key);

/* The move of a key's slot, in the steps that `redis-cli --cluster reshard` takes. */
struct migration {
    const struct redis_server *from, *to;
    const char *slot;
};

struct migration migration_begin(const struct redis_server *from, const struct redis_server *to,
                                 const char *key);
void migration_move_key(struct migration migration, const char *key);
/* Moves the remaining keys, then the slot. */
void migration_finish(struct migration migration);
