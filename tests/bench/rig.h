/* A broker to measure, bare or with the plugin, and the checks that it did its work. Main thread.
 */
#pragma once

#include "bench/meter.h"
#include "bench/traffic.h"
#include "support/cluster.h"

#include <stdbool.h>

#define NODES 3
/* The longest time between the store's checkpoints. */
#define CHECKPOINT_TIME (5 * SECOND)

enum rig_kind {
    WITH_STORE,
    WITHOUT_STORE,
    BARE
};

struct setup {
    enum rig_kind kind;
    /* The plugin's lines of the config; a bare broker ignores them. */
    const char *options;
    bool websocket;
    /* Turns Nagle's algorithm off, so that it adds nothing to the times that clients see. */
    bool no_delay;
    /* Runs the broker on the last core, and keeps this process and its later children off it. */
    bool pinned;
    /* The cluster that the broker joins, or NULL. */
    struct cluster *cluster;
};

struct rig {
    enum rig_kind kind;
    struct broker *broker;
    int websocket_port;
    /* Starts the paths of the store's files. */
    const char *store;
};

/* Returns when the broker takes connections. It ends with the program, if not before. */
struct rig rig_start(struct setup setup);

/* Starts Redis and NODES brokers, and returns when each sees the others. */
struct cluster rig_start_cluster(struct setup setup, struct rig nodes[NODES]);

/* Publishes one retained 110-byte message to each of so many rooms. */
void rig_fill(const struct rig *rig, unsigned rooms);

/* `name` follows $SYS/roomstate/, as in "frames/sent". */
double rig_metric(const struct rig *rig, const char *name);
/* Waits until the metric is this or more, and returns it. */
double rig_await(const struct rig *rig, const char *name, double least);
/* Waits until the metric is 0. */
void rig_await_none(const struct rig *rig, const char *name);
/* These wait on the broker's own counts. */
void rig_await_retained(const struct rig *rig, double least);
void rig_await_packets(const struct rig *rig, uint64_t least);
/* Waits out the next checkpoint, which must leave room for this many in the SQLite files. */
void rig_await_checkpoint(const struct rig *rig, unsigned rooms);

/* Ends the program unless the broker took exactly `updates`, refused none, sent at least `frames`
 * and could write its store. Of a bare broker, only that it received the messages.
 */
void rig_check(const struct rig *rig, uint64_t updates, double frames);
/* Waits until a sample of the rooms is retained as merging all the sender's updates leaves them. */
void rig_check_merged(const struct rig *rig, const struct sender *sender);
