/* From a tree to a frame's payload. The broker's thread. */
#pragma once

#include "state/tree.h"

/* Set `out` and zero the rest. */
struct render {
    struct buffer *out;
    /* For render_omits: */
    struct buffer *survey;
    stamp omit_before;
    size_t omit_at_that_stamp; /* bytes */
};

/* A list asks this of each item, oldest first. When a frame is too large, the oldest items of all
 * its lists are left out. `size` is what leaving this one out saves. */
bool render_omits(struct render *render, stamp written, size_t size);

/* Appends nothing for a room that does not exist. Lists give way to fit `max_size`. */
void tree_render(const struct tree *tree, size_t max_size, struct buffer *out);

/* `floor` is the newest `cleared` above the node. */
void node_render(struct render *render, const struct node *node, stamp floor);
