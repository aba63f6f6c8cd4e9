/* From a tree back to a change. The broker's thread. */
#pragma once

#include "state/tree.h"

/* A zeroed one selects the whole tree as it is. */
struct encoding {
    const struct tree *known; /* leave out what this has */
    stamp forget_until;       /* leave out writes up to here */
    stamp shift_after;        /* stamps after this one ... */
    stamp shift;              /* ... move by this much */
    uint64_t old_writer;      /* the parts of this one ... */
    uint64_t new_writer;      /* ... become this one's */
};

/* Appends a change, and returns whether there is anything in it. */
bool tree_encode(const struct tree *tree, const struct encoding *encoding, struct buffer *out);
