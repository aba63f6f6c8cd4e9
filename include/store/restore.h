/* Reads the store back into the rooms at start. The broker's thread. */
#pragma once

#include "room/rooms.h"
#include "store/database.h"
#include "store/journal.h"

/* Sets the rooms' clocks, loads them and replays the journal, which it leaves open. `meta` is what
 * a new store gets, with the present boot and uptime, and becomes what this one has. NULL, with a
 * problem, if the store is refused; it is then as it was. */
struct database *store_restore(const char *path, struct rooms *rooms, struct store_meta *meta,
                               struct journal *journal, struct problem *problem);

/* Sets the restored rooms going, and logs what was found. */
void store_resume(const char *path, struct rooms *rooms, const struct journal *journal);
