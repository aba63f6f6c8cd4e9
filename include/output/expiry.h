/* When a room expires, and deleting it then. It goes by monotonic time alone, so no wall clock can
 * bring that forward. All take rooms that have a rule. The broker's thread. */
#pragma once

#include "room/rooms.h"

/* Another broker took an update at this monotonic time, which may be before this machine booted. */
void room_note_update(struct rooms *rooms, struct room *room, nanos at);

static inline void state_note_event(struct state *state, stamp at)
{
    change_header_join(&state->header, (struct change_header){at, at, state->header.retained});
}

/* An event changes nothing, but counts as an update. */
void room_put_off_expiry(struct rooms *rooms, struct room *room, stamp event_at);

/* When the room expires. Never before its last update has gone out. */
nanos room_expires_at(const struct room *room);

/* Deletes the state and makes a frame due. False when out of memory. */
bool room_expire(struct rooms *rooms, struct room *room);
