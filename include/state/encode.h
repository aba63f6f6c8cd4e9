/* From a state back to a change: all of it, or its difference from another state. Pages that the
 * two share are skipped, so a difference costs what has changed. The broker's thread. */
#pragma once

#include "state/state.h"

/* A zeroed one selects the whole state as it is. */
struct encoding {
    const struct state *known; /* leave out what this has */
    stamp forget_until;        /* leave out writes up to here */
    stamp shift_after;         /* stamps after this one ... */
    stamp shift;               /* ... move by this much */
    uint64_t old_run_id;       /* the shares of this one ... */
    uint64_t new_run_id;       /* ... become this one's */
};

/* Appends a change, and returns whether there is anything in it. */
bool state_encode(const struct state *state, const struct encoding *encoding, struct buffer *out);

/* Whether `state` has a write that `known` lacks. */
bool state_exceeds(const struct state *state, const struct state *known);
