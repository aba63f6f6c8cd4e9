/* A frame leaves out the oldest items of a room's lists to fit max_state. This deletes them, so
 * that many lists together cannot hold far more than that. The broker's thread. */
#pragma once

#include "state/state.h"

/* Appends a change that deletes the items that no longer fit, once they are a quarter of
 * `max_state`, which pays for the walk. Otherwise it appends nothing. */
void lists_put_trim(const struct state *state, size_t max_state, struct buffer *out);
