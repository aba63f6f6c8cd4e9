/* The soak's traffic, and the model of what it must lead to. Main thread.
 *
 * The order of updates on different nodes is not defined during an outage, so each member that is
 * overwritten has one writing node. All nodes add to the same counts, sums and lists.
 */
#pragma once

#include "bench/rig.h"
#include "bench/wire.h"
#include "support/model.h"

#define LEDGER_ROOMS 40
#define LEDGER_OPTIONS                                                                             \
    "plugin_opt_interval 500ms\n" MODEL_BLOCKS "plugin_opt_room brief/+\nplugin_opt_expire 2s\n"

/* What lets a room differ from the model. */
struct ledger_room {
    /* How many each node has sent. The nodes' lines may interleave in any way. */
    long chat_lines[NODES];
    /* Updates to the count `risked` that were in flight at a kill, and may have been counted. */
    long in_doubt;
};

struct ledger {
    uint64_t random;
    long updates;
    /* Has had every acknowledged update, with the node's number as the client. */
    struct model model;
    struct ledger_room rooms[LEDGER_ROOMS];
};

/* Queues one update at QoS 1. The caller must see it acknowledged before the node is killed. */
void ledger_queue_update(struct ledger *ledger, int node, struct wire *wire);
/* Queues one that may or may not arrive. */
void ledger_queue_risk(struct ledger *ledger, struct wire *wire);

static inline unsigned draw(uint64_t *random, unsigned below)
{
    *random = scramble(*random);
    return (unsigned)(*random % below);
}
