/* support/cluster.h for tests: each node has a client that sees all it sends. Main thread. */
#pragma once

#include "e2e/harness.h"
#include "support/cluster.h"

#include <string.h>

#define QUICK "plugin_opt_interval 100ms\n"
#define STORE "plugin_opt_store @DIR@/rooms.db\n"

/* Inputs under live/NAME/ for each fold, all feeding the room live/NAME. */
#define LIVE_ROOMS                                                                                 \
    "plugin_opt_state_topic live/{1}\n"                                                            \
    "plugin_opt_room live/+/info\n"                                                                \
    "plugin_opt_room live/+/like\nplugin_opt_field /likes\nplugin_opt_fold count\n"                \
    "plugin_opt_room live/+/tip\nplugin_opt_field /tips\nplugin_opt_fold sum\n"                    \
    "plugin_opt_room live/+/chat\nplugin_opt_field /chat\nplugin_opt_fold recent\n"                \
    "plugin_opt_keep 3\n"                                                                          \
    "plugin_opt_room live/+/here\nplugin_opt_field /viewers\nplugin_opt_fold presence\n"

/* A broker with `plugin_opt_redis url`, if that is not NULL, and then `lines`. */
struct node node_start(const char *url, const char *lines);
/* Starts a stopped node again, with the same port and folder and a new client. */
void node_restart(struct node *node, const char *url, const char *lines);

void node_update(struct node node, const char *topic, const char *payload);
void node_repeat(struct node node, int times, const char *topic, const char *payload);
void node_delete(struct node node, const char *topic);
const struct received *node_await(struct node node, const char *topic, const char *payload);
/* What a new subscriber is given for the topic, or NULL. */
const char *node_retained(struct node node, const char *topic);

/* Both return once Redis is in reach. */
struct cluster cluster_start(int count, const char *lines);
struct node cluster_add(struct cluster *cluster);
/* Starts a stopped node again as it was configured, and does not wait for Redis. */
void cluster_restart(struct cluster *cluster, int index);

/* Waits until every running node's newest frame is this, and requires that `seq` never fell. */
void cluster_await(const struct cluster *cluster, const char *topic, const char *payload);
