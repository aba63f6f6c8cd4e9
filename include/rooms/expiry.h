/* When a room expires, and deleting it then. All take rooms that have a rule.
 * The broker's thread. */
#pragma once

#include "rooms/rooms.h"

/* An event changes nothing, but counts as an update. The room must be open. */
void room_put_off_expiry(struct rooms *rooms, struct room *room, stamp event_at);

/* When the room expires. Never before its last update has gone out. */
nanos room_expires_at(const struct room *room);

/* Deletes the state and makes a frame due. False when out of memory. */
bool room_expire(struct rooms *rooms, struct room *room);
