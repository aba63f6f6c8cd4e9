/* A trie over the levels of all filters and state topics, so that the cost of a publish does not
 * grow with the number of blocks. Built once; then any thread may search it. */
#pragma once

#include "config/model.h"
#include "config/template.h"

/* All that a topic matches. */
struct matches {
    bool passed;                        /* by a `pass` filter */
    const struct block *first_block;    /* the first whose filter matches */
    const struct block *state_topic_of; /* a block whose state_topic matches */
};

/* It lives in the arena, and borrows the config's blocks. `passes` are the `pass` lines, which it
 * may reject. */
struct router *router_build(const struct config *config, const struct setting *passes);

void router_search(const struct router *router, const char *topic, struct matches *matches);
