/* Everything that happens to one shared room: its timer, and what Redis says about it. Around the
 * room's round, this expires it, purges its tombstones and forgets it. The broker's thread. */
#pragma once

#include "cluster/round.h"
#include "cluster/snapshots.h"

/* Moves the room to the present config, if need be. False when out of memory. */
bool serve_rebind(struct rounds *rounds, struct room *room);
/* The same, and gives the room a replica of the present history. False when out of memory. */
bool serve_prepare(struct rounds *rounds, struct room *room);
/* Does what is due, and sets the room's timer again. It may free the room. */
void serve_room(struct rounds *rounds, struct room *room);
/* While Redis is full, frees what it can of the room there. False when out of memory. */
bool serve_shrink(struct rounds *rounds, struct room *room);

/* For an item of the inbox's batch, and for a snapshot. */
void serve_item(struct rounds *rounds, const struct item *item);
void serve_snapshot(struct rounds *rounds, struct bytes topic, struct bytes blob);
