/* From a state to JSON, with members in key order. The broker's thread. */
#pragma once

#include "state/state.h"

/* Appends nothing for a state that shows nothing. To fit `max_size`, the oldest items of all its
 * lists are left out. Returns the stamp before which they are, or 0. */
stamp state_render(const struct state *state, size_t max_size, struct buffer *out);

/* One member, whole. `floor` is the newest `cleared` above it. */
void node_render(const struct node *node, stamp floor, struct buffer *out);
