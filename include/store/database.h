/* The store file: SQLite in WAL mode, format 2. docs/store.md has the schema.
 * The broker's thread opens and loads it, and then lends it to the store's thread. */
#pragma once

#include "base/bytes.h"
#include "base/problem.h"
#include "store/store_clock.h"

#include <stdint.h>
#include <sys/types.h>

struct database;

/* The one row of table `meta`. */
struct store_meta {
    uint64_t store_id;
    uint64_t saved_generation; /* the journal up to here is in the rooms */
    uint64_t writer;           /* from rooms_saved_identity */
    int64_t clock_ahead;       /* from the wall clock to the clock of stamps */
    int64_t last_in_cluster;
    struct clock_reading clock; /* all 0 in format 1 */
};

/* Creates the file if need be, and keeps other brokers out until the descriptor is closed, which
 * must come after database_close. -1, with a problem, on failure. */
int database_lock(const char *path, struct problem *problem);

/* Reads `meta`, or sets up an empty file with `meta` as given. A file that is refused is left as it
 * was. NULL, with a problem, on failure. */
struct database *database_open(const char *path, struct store_meta *meta, struct problem *problem);

/* Takes NULL. Unless something was saved, the file stays as it was found. */
void database_close(struct database *database);

/* Passes `restore` every room. False if the file is damaged, or `restore` fails. */
bool database_load(struct database *database,
                   bool (*restore)(void *context, struct bytes topic, struct bytes saved),
                   void *context, struct problem *problem);

/* Call once the store is accepted. From then on, a reader does not hold up saving. */
void database_admit_readers(struct database *database);

/* Writes rooms, as rooms_save_next lists them, and `meta`, in format 2. If `meta` has a new
 * generation, it waits until all is on the disk, which has `disk_free` bytes left. On failure the
 * old generation stands, though some of the rooms may have been written. */
bool database_save(struct database *database, struct bytes rooms, const struct store_meta *meta,
                   off_t disk_free, struct problem *problem);

/* Gives some of the space of deleted rooms back to the disk, unless the file began in format 1. */
void database_shrink(struct database *database, off_t disk_free);

/* Whether the last save failed for lack of space. */
bool database_is_full(const struct database *database);
