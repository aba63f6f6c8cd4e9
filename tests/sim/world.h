/* Several brokers, a model of Redis and the network between, in one process on one clock.
 * Everything follows from the seed. */
#pragma once

#include "sim/model_redis.h"
#include "sim/node.h"

enum {
    MAX_NODES = 4
};

struct world;

/* Messages on their way, in order. A message's `number` is the time at which it arrives. */
struct pipe {
    struct message *first;
    struct message *last;
};

/* What redis/link.h does for a real broker. */
struct sim_link {
    struct world *world;
    int index;
    uint64_t connection;
    bool is_up;
    bool is_cut;     /* nothing gets through, and the link notices after a while */
    bool is_older;   /* its batches say that it runs 0.1.0 */
    nanos delay;     /* one way, at most */
    nanos change_at; /* when it next tries to connect, or times out */
    struct pipe commands;
    struct pipe replies;
    struct pipe reads; /* those that Redis has received, and that wait */
};

struct world {
    nanos now;
    uint64_t random;
    bool traces;
    struct config *config;
    int node_count;
    struct sim_node nodes[MAX_NODES];
    struct sim_link links[MAX_NODES];
    struct model_redis redis;
    bool redis_is_down;
    nanos redis_clock_error;
    uint64_t commands_run;
    struct message *kept; /* commands that the model borrows from */

    void (*on_frame)(void *context, int node, const struct frame *frame);
    void *context;
};

/* `options` are "name value" lines. The nodes are not started. */
struct config *config_of(const char *options, bool with_redis);
struct world *world_create(uint64_t seed, int node_count, const char *options);
void world_destroy(struct world *world);

uint64_t world_random(struct world *world, uint64_t below);
void world_trace(const struct world *world, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void world_run_for(struct world *world, nanos duration);

void world_start_node(struct world *world, int index);
/* What it had sent may or may not still reach Redis. */
void world_kill_node(struct world *world, int index);
/* Lets it hand over first, as a broker that is told to stop does. */
void world_stop_node(struct world *world, int index);

bool world_update(struct world *world, int index, int client, const char *topic,
                  const char *payload, bool retained);

void world_cut(struct world *world, int index, bool is_cut);
/* The connection ends at once. Replies are lost; commands may or may not arrive. */
void world_break_link(struct world *world, int index);
void world_set_redis_down(struct world *world, bool is_down);
