/* Reads the store back into the rooms. The broker's thread. */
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

enum read_result {
    READ_DONE,
    READ_OVERTAKEN, /* by a checkpoint; try again with empty rooms */
    READ_FAILED,
};

/* Loads the rooms, journal included, only to look at them. It changes no file, and a broker may be
 * running on the store. Sets a problem unless it is done. */
enum read_result store_read(const char *path, struct rooms *rooms, struct problem *problem);
