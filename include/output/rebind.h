/* Moves rooms to a config that has been reloaded.
 *
 * A room points into its config: at its rule, and from its pending log and its presence groups at
 * blocks. Moving a million rooms at once would stall the broker. So the old config stays alive, and
 * each room moves when it is next touched, or when the engine's walk reaches it.
 * The broker's thread. */
#pragma once

#include "room/rooms.h"

/* Makes every room unbound. None may be so already. Borrows `config`. */
void rooms_switch_config(struct rooms *rooms, const struct config *config);

enum rebinding {
    REBINDING_FAILED,  /* for lack of memory; nothing has changed */
    REBINDING_DONE,    /* the room goes on, perhaps with other times */
    REBINDING_RESTART, /* it has lost its rule, or is to be taken up as after a restart */
};

/* For a room that is not bound. It sends nothing and frees no room, but wakes the room if there is
 * something to do. */
enum rebinding room_rebind(struct rooms *rooms, struct room *room);
