/* The schedule of a broker that decides its frames alone. The broker's thread. */
#pragma once

#include "output/frame.h"

/* Moves the room to the present config, if need be. False when out of memory. */
bool solo_rebind(struct rooms *rooms, struct room *room);

/* This broker wrote to the room's state. */
void solo_changed(struct frames *frames, struct room *room, bool is_urgent);

/* Does what is due, and sets the room's timer again. It may free the room. */
void solo_serve(struct frames *frames, struct room *room);
