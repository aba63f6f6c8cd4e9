/* The tables of format 2, as docs/store.md lists them. One thread at a time. */
#pragma once

#include "store/sql.h"
#include "store/store_clock.h"

#define STORE_FORMAT 2

/* The one row of table `meta`: 64 bits for each column, in the columns' order. */
struct store_meta {
    uint64_t store_id;
    uint64_t saved_generation; /* the journal up to here is in the rooms */
    uint64_t identity;         /* a run id or a node id, from rooms_saved_identity */
    int64_t clock_ahead;       /* from the wall clock to the clock of stamps */
    int64_t last_in_cluster;
    struct clock_reading clock; /* format 1 ends before this, so the rest reads as 0 */
    uint64_t rooms_checksum;    /* the sum of the rows' checksums, which database.h keeps */
};

/* Checks that the file is a sound store, and reads `meta`. An empty file becomes a store with
 * `meta` as given. Returns the file's format, or 0 with a problem. */
int schema_open(sqlite3 *sqlite, struct store_meta *meta, struct problem *problem);

/* The same without writing or the integrity check, which only saving needs. */
int schema_read(sqlite3 *sqlite, struct store_meta *meta, struct problem *problem);

/* Call within a transaction. It also takes a file from format 1 to format 2. */
bool schema_write_meta(sqlite3 *sqlite, const struct store_meta *meta);
