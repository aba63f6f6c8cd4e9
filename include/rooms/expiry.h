/* When a room expires, and deleting it then. All take rooms that have a rule.
 * The broker's thread. */
#pragma once

#include "rooms/rooms.h"

/* Another broker took an update at this monotonic time, which may be before this machine booted. */
static inline void room_note_update(struct room *room, nanos at)
{
    room->last_update = room->last_update ? later(room->last_update, at) : at;
}

static inline void tree_note_event(struct tree *tree, stamp at)
{
    change_header_join(&tree->header, (struct change_header){at, at, tree->header.retained});
}

/* An event changes nothing, but counts as an update. The room must be open. */
void room_put_off_expiry(struct rooms *rooms, struct room *room, stamp event_at);

/* When the room expires. Never before its last update has gone out. */
nanos room_expires_at(const struct room *room);

/* Deletes the state and makes a frame due. False when out of memory. */
bool room_expire(struct rooms *rooms, struct room *room);
