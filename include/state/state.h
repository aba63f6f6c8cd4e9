/* A state at rest or at work: packed into the bytes of one change, or open as a tree, which takes
 * about ten times the memory. A zeroed one is empty. It owns either form. The broker's thread. */
#pragma once

#include "state/join.h"

struct backlog;

struct state {
    void *data;
    struct backlog *backlog; /* state/backlog.h, or NULL */
    uint32_t packed_size;    /* 0: `data` is a tree, or NULL */
};

/* Unpacks it, or joins its backlog. NULL when out of memory. */
struct tree *state_unpack(struct state *state, struct join *join);

/* NULL if it is packed. Up to date only after state_unpack. */
static inline struct tree *state_tree(const struct state *state)
{
    return state->packed_size ? NULL : state->data;
}

/* Starts to fetch what an update will need from memory, so that the wait passes while it is
 * scanned. */
static inline void state_prefetch(const struct state *state)
{
    for (size_t offset = 0; offset < 3 * 64; offset += 64) {
        __builtin_prefetch((const void *)((uintptr_t)state->data + offset)); // NOLINT: may be NULL
        __builtin_prefetch(
            (const void *)((uintptr_t)state->backlog + offset)); // NOLINT: may be NULL
    }
}

/* Replaces the state with a copy of a valid change. False, changing nothing, without memory. */
bool state_set(struct state *state, struct bytes change);

/* The whole state as a change: its packed bytes, or else written over `scratch`. Empty for a state
 * that was never opened, and when memory ran out, which sets `scratch->failed`. */
struct bytes state_bytes(struct state *state, struct buffer *scratch);

/* These three look at either form. A blank state holds not even a deletion. */
struct change_header state_header(const struct state *state);
bool state_exists(const struct state *state);
bool state_is_blank(const struct state *state);

void state_clear(struct state *state);
