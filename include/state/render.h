/* From a tree to a frame's payload. The broker's thread. */
#pragma once

#include "state/tree.h"

struct render {
    struct buffer *out;
    size_t excess; /* bytes that lists should still give up, by leaving out their oldest items */
};

/* Appends nothing for a room that does not exist. Lists give way to fit `max_size`. */
void tree_render(const struct tree *tree, size_t max_size, struct buffer *out);

/* `floor` is the newest `cleared` above the node. */
void node_render(struct render *render, const struct node *node, stamp floor);
