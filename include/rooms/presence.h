/* Keeps the presence numbers in the rooms' states equal to who is really there.
 * The broker's thread. */
#pragma once

#include "rooms/clients.h"

/* Seats the client and gives the crowd's new size. `*added` is the seat if it is new, for
 * seat_remove to undo. False when out of memory. The room is open. */
bool presence_enter(struct rooms *rooms, struct room *room, struct field field,
                    const void *connection, size_t *headcount, struct seat **added);

void presence_leave(struct rooms *rooms, struct room *room, struct field field,
                    const void *connection);

/* A connection has ended. For every connection, so it is quick for one that is not known. */
void presence_disconnect(struct rooms *rooms, const void *connection);

/* Corrects this broker's numbers, zeroes those of brokers that are gone, and deletes captured
 * members that are at 0. It costs a walk of the state, and does not tell the pacer. `changed` may
 * be NULL. False when out of memory. */
bool presence_settle(struct rooms *rooms, struct room *room, bool *changed);

/* Begins to settle every room, a few with each presence_step. */
void presence_settle_all(struct rooms *rooms);
void presence_step(struct rooms *rooms);
