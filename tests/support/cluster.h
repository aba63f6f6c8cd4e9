/* Brokers that share a Redis, for the tests, the benchmark and the soak. For the main thread. */
#pragma once

#include "support/broker.h"
#include "support/redis_server.h"

#define IN_REACH "roomstate: Redis is in reach"
#define OUT_OF_REACH "roomstate: Redis is out of reach: "

struct node {
    struct broker *broker;
    struct client *client; /* the caller's; NULL after each launch */
};

/* Launches the node's broker with `plugin_opt_redis url`, if that is not NULL, and then `lines`. */
void node_launch(struct node *node, const char *url, const char *lines);

/* These wait until that is the last thing that the log says about Redis. */
void node_await_reach(struct node node);
void node_await_outage(struct node node, const char *cause);

#define MOST_NODES 4

/* Each node logs in as a user of its own, so that it can be cut off alone. */
struct cluster {
    struct redis_server *redis;
    struct node nodes[MOST_NODES];
    int count;
    const char *lines; /* for the next node that is launched */
};

/* Starts Redis, and no node yet. */
struct cluster cluster_new(const char *lines);
/* Launches a further node, and returns once Redis is in its reach. */
struct node *cluster_join(struct cluster *cluster);
/* Launches a stopped node again, and does not wait for Redis. */
struct node *cluster_launch(struct cluster *cluster, int index);

/* Returns once the node has noticed. */
void cluster_cut_off(const struct cluster *cluster, int index);
void cluster_let_in(const struct cluster *cluster, int index);

/* Waits until all that is in the Stream now has been trimmed away. */
void cluster_await_trim(const struct cluster *cluster);
