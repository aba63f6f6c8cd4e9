/* Whether an update changes a member that the block calls urgent. The broker's thread. */
#pragma once

#include "config/block.h"
#include "state/join.h"

/* By the change alone. If not, it may wait. */
bool urgency_is_possible(const struct block *block, struct bytes change);

/* By the states before and after the change. Without memory to tell, it is urgent. */
bool urgency_is_real(struct joiner *joiner, const struct block *block, struct bytes change,
                     const struct state *before, const struct state *after);
