/* Fields with the capture of a `#`, where one topic's member can hold another's (state/change.h).
 * All take such a block. The broker's thread. */
#pragma once

#include "config/block.h"
#include "fold/field.h"

/* Whether the `#` matched a level named `_value`. */
bool nesting_captures_own_value(const struct block *block, struct field field);

/* Another block or older rules may have left a plain value or shares in a member above the field. A
 * write below it would wipe them. This appends a change that moves them to `_value`, if so. */
void nesting_put_move(const struct block *block, struct field field, const struct state *state,
                      struct buffer *out);
