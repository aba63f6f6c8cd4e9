/* The store file: SQLite in WAL mode, format 1. docs/store.md has the schema.
 * The broker's thread opens it to load, then the store's thread to save. */
#pragma once

#include "base/bytes.h"
#include "base/problem.h"

#include <stdint.h>

struct database;

/* The one row of table `meta`. */
struct store_meta {
    uint64_t store_id;
    uint64_t saved_generation; /* the journal up to here is in the rooms */
    uint64_t writer;           /* from records_next_writer */
    int64_t clock_ahead;       /* from the wall clock to the clock of stamps */
    int64_t last_in_cluster;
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

/* Writes rooms, as records_save_next lists them, in one transaction. With `meta` it writes that
 * too, and waits until all of it is on the disk. */
bool database_save(struct database *database, struct bytes rooms, const struct store_meta *meta,
                   struct problem *problem);
