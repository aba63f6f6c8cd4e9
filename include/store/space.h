/* Keeps the database from filling its disk, which has `disk_free` bytes left. The store's thread.
 */
#pragma once

#include "store/sql.h"

#include <sys/types.h>

/* Makes later writes fail with SQLITE_FULL while there is still space to delete rooms. */
bool space_limit_growth(sqlite3 *sqlite, off_t disk_free);

/* Takes the disk space for a transaction's new pages before it commits. A WAL that cannot be moved
 * into the file would block every later write, deletions included. */
bool space_allocate(sqlite3 *sqlite);

/* Gives some of the space of deleted rooms back to the disk, unless the file began in format 1. */
void space_give_back(sqlite3 *sqlite, off_t disk_free);
