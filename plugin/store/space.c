#include "store/space.h"

#include "base/nanos.h"

#include <limits.h>

enum {
    /* What the file leaves free on its disk, so that rooms can still be deleted. */
    DISK_RESERVE = 512 << 10,
    MOST_SHRINKING = 16 << 20, /* per checkpoint, as the journal is not synced meanwhile */
};

bool space_limit_growth(sqlite3 *sqlite, off_t disk_free)
{
    /* New pages go to both the WAL and the file, so they need their space twice. */
    int64_t more = later(disk_free - DISK_RESERVE, 0) / 2 / sql_number(sqlite, "PRAGMA page_size");
    int64_t pages = sql_number(sqlite, "PRAGMA page_count") + more;
    return sql_run(sqlite, "PRAGMA max_page_count = %d", (int)earlier(pages, INT_MAX));
}

bool space_allocate(sqlite3 *sqlite)
{
    int chunk = (int)sql_number(sqlite, "PRAGMA page_size");
    sqlite3_int64 size = sql_number(sqlite, "PRAGMA page_count") * chunk;
    sqlite3_file_control(sqlite, "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk);
    return sqlite3_file_control(sqlite, "main", SQLITE_FCNTL_SIZE_HINT, &size) == SQLITE_OK;
}

void space_give_back(sqlite3 *sqlite, off_t disk_free)
{
    int64_t page_size = sql_number(sqlite, "PRAGMA page_size");
    /* Moved pages pass through the WAL, so each step moves what fits in the space freed so far. */
    for (int64_t freed = 0, step; freed < MOST_SHRINKING; freed += step) {
        int64_t pages = sql_number(sqlite, "SELECT freelist_count FROM pragma_freelist_count, "
                                           "pragma_auto_vacuum WHERE auto_vacuum");
        step = earlier((disk_free + freed) / 2, MOST_SHRINKING);
        if (pages * page_size < DISK_RESERVE || step < page_size ||
            !sql_run(sqlite, "PRAGMA incremental_vacuum = %d; PRAGMA wal_checkpoint(PASSIVE)",
                     (int)(step / page_size))) {
            return;
        }
    }
}
