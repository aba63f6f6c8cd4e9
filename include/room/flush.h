/* The one place where changes are joined into a room's state and recorded for the journal.
 * All give false when out of memory, and change nothing then. The broker's thread. */
#pragma once

#include "room/rooms.h"

/* Appends to the room's pending log, which it begins if need be. `contribution` may be NULL. */
bool room_append(struct rooms *rooms, struct room *room, enum pending_kind kind,
                 struct bytes changes, const struct pending_contribution *contribution);

/* Joins and records the room's pending log, if it has one. Call it before reading the state. */
bool room_flush(struct rooms *rooms, struct room *room);

/* The same for a log that holds one update, which the limits may yet refuse. `item_size` is as for
 * room/limits.h. On failure it sets a cause, and the log is dropped. */
bool room_flush_if_allowed(struct rooms *rooms, struct room *room, struct change_header header,
                           size_t item_size, struct problem *cause);

/* Records what the journal lacks of the room's pending log; it must have one. Without memory, the
 * store is told that its journal has a hole. */
void room_record(struct rooms *rooms, struct room *room);

/* The same for the log that has waited longest for that; there must be one. */
static inline void rooms_record_oldest(struct rooms *rooms)
{
    room_record(rooms, TAILQ_FIRST(&rooms->pending.unrecorded)->room);
}

/* Flushes, then joins and records valid changes that are no update of a client here. `gained` may
 * be NULL, and tells whether the state lacked anything of them. */
bool room_join(struct rooms *rooms, struct room *room, struct bytes changes, bool is_own,
               bool *gained);

/* Replaces the state by a valid change or by nothing, drops the pending log, and records that. */
bool room_replace(struct rooms *rooms, struct room *room, struct bytes state);

/* What follows from a write as soon as it is accepted, even if it waits in the log. */
static inline void room_note_write(const struct rooms *rooms, struct room *room,
                                   struct change_header header, bool is_own)
{
    room->output.unsent = true;
    if (is_own && header.updated) {
        room->last_update = rooms->clock.now;
    }
    if (is_own && rooms->has_peers && !room->unshared_since) {
        room->unshared_since = header.newest;
    }
}
