/* max_rooms, max_state and max_memory. Those that return bool give false with a cause.
 * The broker's thread. */
#pragma once

#include "room/rooms.h"

bool limits_allow_memory(const struct rooms *rooms, struct problem *cause);
bool limits_allow_room(const struct rooms *rooms, struct problem *cause);

/* Whether an update may turn `before` into `after`. `item_size` is that of a new list item, which
 * must fit beside all that is no list. */
bool limits_allow_growth(const struct rooms *rooms, const struct state *before,
                         const struct state *after, size_t item_size, struct problem *cause);

/* How many bytes may wait in a new pending log of the room: so few that no limit can refuse them.
 */
size_t limits_pending_size(const struct rooms *rooms, const struct room *room);

/* Whether there is memory for all that waits in pending logs, and for more. */
bool limits_allow_waiting(const struct rooms *rooms);
