/* A simulated broker: the real engine, with a store that is two buffers and a clock that is given.
 */
#pragma once

#include "engine/engine.h"

enum {
    NODE_CLIENTS = 4
};

struct sim_node {
    /* Set before the first start. */
    const struct config *config;
    struct publisher publisher;
    struct log log;
    void (*send)(void *context, struct message *command); /* with the publisher's context */
    bool has_store;
    bool at_qos_0;    /* it takes all its updates so */
    nanos boot;       /* its monotonic clock is the world's plus this */
    nanos wall_error; /* how wrong its wall clock is */

    struct engine *engine; /* NULL while it is not running, as are its two parts below */
    struct rooms *rooms;
    struct cluster *cluster;
    nanos now;                  /* the world's */
    bool has_spun;              /* it found work without end, and was left at that */
    char clients[NODE_CLIENTS]; /* their addresses are connections */

    struct buffer saved_rooms; /* later ones replace earlier ones */
    struct buffer journal;
    nanos clock_ahead;
    nanos store_clock; /* when it last wrote */
    nanos store_offset;
    stamp last_in_cluster;
    uint64_t identity;
};

/* The true time of day when the world's clock reads 0. */
#define EPOCH (1800000000 * SECOND)

void node_start(struct sim_node *node, nanos now, uint64_t run_id);

/* The longest that an update at QoS 0 waits for the journal. */
#define UNJOURNALED_TIME (540 * MILLISECOND)

/* As by kill -9: the store keeps only what has been journaled. */
void node_kill(struct sim_node *node);
/* Journals everything, as a broker that stops does. */
void node_close_store(struct sim_node *node);
/* While it is not running: its monotonic clock starts again, and its store's skips the downtime. */
void node_reboot(struct sim_node *node, nanos now);
void node_free(struct sim_node *node);

bool node_update(struct sim_node *node, nanos now, int client, const char *topic,
                 const char *payload, bool retained);
void node_disconnect(struct sim_node *node, nanos now, int client);

/* Takes a message from Redis, or NULL, and does all that is due. */
void node_run(struct sim_node *node, nanos now, struct message *from_redis);
/* The same for a broker that is stopping. Returns whether it has left its cluster. */
bool node_leave(struct sim_node *node, nanos now, struct message *from_redis);
nanos node_wake_time(const struct sim_node *node);

/* Saves the rooms that changed. Unless `finished`, the journal stays, as after a crash within. */
void node_checkpoint(struct sim_node *node, nanos now, bool finished);
