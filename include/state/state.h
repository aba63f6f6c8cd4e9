/* A state at rest or at work: packed into the bytes of one change, or open as a tree, which takes
 * about ten times the memory. A zeroed one is empty. It owns either form. The broker's thread. */
#pragma once

#include "state/join.h"

struct state {
    void *data;
    uint32_t packed_size; /* 0: `data` is a tree, or NULL */
};

/* Unpacks if need be. NULL when out of memory. */
struct tree *state_unpack(struct state *state, struct join *join);

/* NULL if it is packed.  */
static inline struct tree *state_tree(const struct state *state)
{
    return state->packed_size ? NULL : state->data;
}

/* Replaces the state with a copy of a valid change. False, changing nothing, without memory. */
bool state_set(struct state *state, struct bytes change);

/* The whole state as a change: its packed bytes, or else written over `scratch`. Empty for a state
 * that was never opened, and when memory ran out, which sets `scratch->failed`. */
struct bytes state_bytes(const struct state *state, struct buffer *scratch);

/* These three look at either form. A blank state holds not even a deletion. */
struct change_header state_header(const struct state *state);
bool state_exists(const struct state *state);
bool state_is_blank(const struct state *state);

void state_clear(struct state *state);
