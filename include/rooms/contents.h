/* A room's state: opening it as a tree, packing it again, and joining changes into it.
 * The broker's thread. */
#pragma once

#include "rooms/rooms.h"

/* The room's tree, valid until another room is opened. NULL when out of memory. room_open lets
 * the pacer prepare first; room_unpack is for the pacer itself. */
struct tree *room_open(struct rooms *rooms, struct room *room, bool to_write);
struct tree *room_unpack(struct rooms *rooms, struct room *room);

/* Opens it to write, but leaves a backlog waiting: only the kind of its top may be relied on. */
struct tree *room_open_top(struct rooms *rooms, struct room *room);

/* Packs the room that has been open longest. False if none is. */
bool rooms_pack_oldest(struct rooms *rooms);

/* Joins a valid change into the room's open tree, and records it. False when out of memory. */
bool room_join(struct rooms *rooms, struct room *room, struct bytes change, bool is_own,
               bool *gained);

/* The bookkeeping of room_join, for a caller that has joined by itself. */
void room_note_change(struct rooms *rooms, struct room *room, struct bytes change, bool is_own);

/* Replaces the state by a valid change, and records that. False when out of memory. */
bool room_replace(struct rooms *rooms, struct room *room, struct bytes state);

/* Drops the state and its backlog, without a record. */
void room_drop_state(struct rooms *rooms, struct room *room);
