/* Keeps the presence numbers in a room's state equal to who is really there. The broker's thread.
 */
#pragma once

#include "room/rooms.h"

/* Whether the state has any headcount, of 0 too. */
bool presence_is_in(const struct state *state);

/* Writes this broker's headcounts, zeroes those of brokers that are gone, and deletes members under
 * a capture that are at 0. It costs a walk of the room's presences, and schedules no frame.
 * `changed` may be NULL. False when out of memory. */
bool presence_correct(struct rooms *rooms, struct room *room, bool *changed);

/* The same, but only for the outermost captured member on the way to a field that was just left. */
bool presence_correct_at(struct rooms *rooms, struct room *room, struct field field);
