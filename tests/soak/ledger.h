/* The soak's traffic, and the states that it must lead to. Main thread.
 *
 * The order of updates on different nodes is not defined during an outage, so each member that is
 * overwritten has one writing node. All nodes add to the same counts, sums and lists.
 */
#pragma once

#include "bench/rig.h"
#include "bench/wire.h"

#define LEDGER_ROOMS 40
#define LEDGER_KEYS 6
#define LEDGER_KEEP 5

/* What one node has written to a room. 0 stands for nothing. */
struct ledger_writer {
    long info[LEDGER_KEYS];
    long note;
    long chat_lines;
    bool watching;
};

struct ledger_room {
    struct ledger_writer by[NODES];
    long likes;
    long tip_cents;
    /* A count that also gets the updates that are in flight at a kill. */
    long risked_acknowledged;
    long risked_sent;
};

/* Zeroed but for `random`, it is ready. */
struct ledger {
    uint64_t random;
    long updates;
    struct ledger_room rooms[LEDGER_ROOMS];
    long plain[LEDGER_ROOMS * NODES];
};

/* The plugin's blocks for this traffic. */
const char *ledger_options(void);

/* Queues one update at QoS 1. The caller must see it acknowledged before the node is killed. */
void ledger_queue_update(struct ledger *ledger, int node, struct wire *wire);
/* Queues one that may or may not arrive. */
void ledger_queue_risk(struct ledger *ledger, struct wire *wire);
/* The node's publisher has been cut off. */
void ledger_disconnect(struct ledger *ledger, int node);

static inline unsigned draw(uint64_t *random, unsigned below)
{
    *random = scramble(*random);
    return (unsigned)(*random % below);
}
