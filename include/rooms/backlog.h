/* Patches that a busy room has accepted but not yet joined.
 *
 * Between two updates to one room the broker has pushed the room's nodes out of the processor's
 * cache, and fetching them costs more than all the rest. So patches wait in a row and are joined
 * together, at the latest when the state is read. One with the very keys of the one before, as most
 * devices send, simply takes its place.
 *
 * A patch that nobody is told of also waits a little for the journal, so that those that are
 * replaced never reach the disk. The broker's thread.
 */
#pragma once

#include "rooms/rooms.h"

#define BACKLOG_SIZE 1536

/* Takes a copy of a patch of our own for a room that is an open object. False if it does not fit,
 * or without memory. */
bool backlog_add(struct rooms *rooms, struct room *room, struct bytes change);

/* Records and joins what waits. False when out of memory; it then still waits. */
bool backlog_join(struct rooms *rooms, struct room *room);

/* For a room whose state is being dropped. */
void backlog_discard(struct rooms *rooms, struct room *room);

/* When the oldest patch came that has no record yet, or NEVER. */
nanos backlog_unrecorded_since(const struct rooms *rooms);

/* Records the patches of the room that has waited longest. False if none has any. */
bool backlog_record_oldest(struct rooms *rooms);
