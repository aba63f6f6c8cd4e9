/* max_rooms, max_state and max_memory. Those that return bool give false with a cause.
 * The broker's thread. */
#pragma once

#include "folds/input.h"
#include "rooms/rooms.h"

/* No byte of a change renders as more than so many, or takes more than so many as nodes. */
#define RENDERED_PER_BYTE ((size_t)6)
#define MEMORY_PER_BYTE ((size_t)24)

/* When memory is full, packs a few open rooms, which may be enough. */
void limits_make_room(struct rooms *rooms);

bool limits_allow_memory(const struct rooms *rooms, struct problem *cause);
bool limits_allow_room(const struct rooms *rooms, struct problem *cause);

/* Weighs the join of the fold's change, which is prepared in `rooms->join`. */
bool limits_allow_join(const struct rooms *rooms, const struct fold_input *input);

/* Whether so many bytes of changes could be joined into the tree without coming near a limit. */
bool limits_are_far(const struct rooms *rooms, const struct tree *tree, size_t size);
