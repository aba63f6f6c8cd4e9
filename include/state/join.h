/* Joins changes into a state. Updates, the journal and the cluster all come through here.
 * The broker's thread. */
#pragma once

#include "state/combine.h"
#include "state/state.h"

/* Scratch space. Zero it, and set the combiner's secret. */
struct joiner {
    struct combiner combiner;
    struct buffer out, piece, new_pages;
};

#define KEEP_TOMBSTONES ((stamp)0)
/* For a broker without peers, to which no older write can arrive. */
#define DROP_TOMBSTONES STAMP_LIMIT

/* `changes` are valid and stand one after the other; there may be none. Tombstones older than
 * `horizon` are dropped. It costs in proportion to the pages that change.
 * False, leaving the state as it was, when out of memory. */
bool state_join(struct joiner *joiner, struct state *state, struct bytes changes, stamp horizon);

/* The changes of the last join as one. It lasts until the next. */
static inline struct bytes joiner_change(const struct joiner *joiner)
{
    return buffer_bytes(&joiner->combiner.result);
}

void joiner_fini(struct joiner *joiner);
