/* The nodes of a Redis in cluster mode, remembered so that any can be asked for the slot's master.
 * `source` is the node whose reply is read. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "redis/address.h"

#define NODES_MAX 16

/* A zeroed one knows none. */
struct nodes {
    struct address items[NODES_MAX];
    size_t count;
    size_t turn;
};

/* Takes the nodes from a reply to CLUSTER SLOTS, unless it names none. */
void nodes_learn(struct nodes *nodes, struct reader slots, const struct address *source);

/* Each node in turn, and `seed` once a round. Passes over `failed` if there is another. */
struct address nodes_next(struct nodes *nodes, const struct address *seed,
                          const struct address *failed);

/* False unless `error` is a MOVED that names an address. */
bool nodes_read_moved(const char *error, const struct address *source, struct address *master);
