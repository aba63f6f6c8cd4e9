/* A backlog's row of patches. One with the very keys of the one before, as most devices send,
 * simply takes its place. The broker's thread. */
#pragma once

#include "rooms/rooms.h"

/* Takes a copy of a change of our own to an open room. False if it may not wait or does not fit,
 * and without memory. */
bool patch_row_add(struct rooms *rooms, struct room *room, struct bytes change);
