/* Loads and saves the rooms in the store file, which is SQLite in WAL mode.
 * The broker's thread opens and loads it, and then lends it to the store's thread. */
#pragma once

#include "base/bytes.h"
#include "store/schema.h"

#include <sys/types.h>

/* Creates the file if need be, and keeps other brokers out of it. `meta` is as for schema_open.
 * A file that is refused is left as it was. NULL, with a problem, on failure. */
struct database *database_open(const char *path, struct store_meta *meta, struct problem *problem);

/* Opens the file as it is now, for database_load only. It changes no file, and a broker may go on
 * saving meanwhile. NULL, with a problem, on failure. */
struct database *database_open_snapshot(const char *path, struct store_meta *meta,
                                        struct problem *problem);

/* Takes NULL. Unless something was saved, the file stays as it was found. */
void database_close(struct database *database);

/* Passes `restore` every room. False if the file is damaged, or `restore` fails. */
bool database_load(struct database *database,
                   bool (*restore)(void *context, struct bytes topic, struct bytes saved),
                   void *context, struct problem *problem);

/* Call once the store is accepted. From then on, a reader does not hold up saving. */
void database_admit_readers(struct database *database);

enum save_result {
    SAVE_DONE,
    SAVE_NO_SPACE,
    SAVE_FAILED,
};

/* Writes rooms, as rooms_save_next lists them, and `meta`, in format 2. If `meta` has a new
 * generation, it waits until all is on the disk, which has `disk_free` bytes left. On failure the
 * old generation stands, though some of the rooms may have been written. */
enum save_result database_save(struct database *database, struct bytes rooms,
                               const struct store_meta *meta, off_t disk_free,
                               struct problem *problem);

/* Call after a checkpoint. Gives back memory, and disk space that deleted rooms have left. */
void database_shrink(struct database *database, off_t disk_free);
