/* A trie over the levels of all filters and state topics, so that the cost of a publish does not
 * grow with the number of blocks. Built once; then any thread may search it. */
#pragma once

#include "config/block.h"
#include "config/template.h"

/* All that a topic matches. */
struct matches {
    bool passed;                        /* by a `pass` filter */
    const struct block *first_block;    /* the first whose filter matches */
    const struct block *state_topic_of; /* a block whose state_topic matches */
};

/* For templates of up to `level_count` levels in all. It lives in the arena, and borrows what is
 * added. These three fail only when out of memory. */
struct router *router_create(struct arena *arena, size_t level_count);
bool router_add_pass(struct router *router, const struct template *filter);
/* The blocks must be in one array, in the config's order: the lower address wins a topic. */
bool router_add_block(struct router *router, const struct block *block);

void router_search(const struct router *router, const char *topic, struct matches *matches);
