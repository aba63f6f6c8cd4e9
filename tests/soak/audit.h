/* Compares what the nodes serve with the ledger. Main thread. */
#pragma once

#include "soak/ledger.h"

/* Reads every node's retained frames. Gives the first difference as a text, or NULL. */
const char *audit(const struct ledger *ledger, const struct rig nodes[NODES]);
