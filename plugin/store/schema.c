#include "store/schema.h"

#include "base/checksum.h"

#include <endian.h>

#define APPLICATION_ID 1380930387 /* "ROOS" */
#define ROOMS_TABLE                                                                                \
    "CREATE TABLE rooms (topic TEXT PRIMARY KEY NOT NULL, saved BLOB NOT NULL,"                    \
    " checksum INTEGER NOT NULL)"

/* The columns of struct store_meta, and then their checksum. */
enum {
    META_COLUMNS = 10,
    CHECKSUM_COLUMN = META_COLUMNS - 1,
};
_Static_assert(sizeof(struct store_meta) == CHECKSUM_COLUMN * sizeof(int64_t), "one per column");

static int64_t checksum_of_meta(const int64_t numbers[META_COLUMNS])
{
    uint64_t portable[CHECKSUM_COLUMN];
    for (int i = 0; i < CHECKSUM_COLUMN; i++) {
        portable[i] = htole64((uint64_t)numbers[i]);
    }
    return (int64_t)checksum((struct bytes){(const char *)portable, sizeof portable}, 0);
}

bool schema_write_meta(sqlite3 *sqlite, const struct store_meta *meta)
{
    int64_t numbers[META_COLUMNS];
    memcpy(numbers, meta, sizeof *meta);
    numbers[CHECKSUM_COLUMN] = checksum_of_meta(numbers);
    bool is_cleared =
        sql_number(sqlite, "PRAGMA user_version") == STORE_FORMAT
            ? sql_run(sqlite, "DELETE FROM meta")
            : sql_run(sqlite,
                      "PRAGMA user_version = %d; DROP TABLE IF EXISTS meta;"
                      "CREATE TABLE meta (store_id INTEGER, saved_generation INTEGER,"
                      " solo_writer INTEGER, clock_ahead INTEGER, last_in_cluster INTEGER,"
                      " clock INTEGER, boot INTEGER, uptime INTEGER, rooms_checksum INTEGER,"
                      " checksum INTEGER)",
                      STORE_FORMAT);
    sqlite3_stmt *statement;
    if (!is_cleared || sqlite3_prepare_v2(sqlite, "INSERT INTO meta VALUES (?,?,?,?,?,?,?,?,?,?)",
                                          -1, &statement, NULL) != SQLITE_OK) {
        return false;
    }
    for (int i = 0; i < META_COLUMNS; i++) {
        sqlite3_bind_int64(statement, i + 1, numbers[i]);
    }
    sqlite3_step(statement);
    return sqlite3_finalize(statement) == SQLITE_OK;
}

/* Not yet in WAL mode, so that the file itself names its store, whatever becomes of the WAL. */
static bool create(sqlite3 *sqlite, const struct store_meta *meta)
{
    return sql_run(sqlite,
                   "PRAGMA auto_vacuum = INCREMENTAL; BEGIN IMMEDIATE;"
                   "PRAGMA application_id = %d;" ROOMS_TABLE,
                   APPLICATION_ID) &&
           schema_write_meta(sqlite, meta) && sql_run(sqlite, "COMMIT");
}

static bool read_meta(sqlite3 *sqlite, int64_t format, struct store_meta *meta,
                      struct problem *problem)
{
    int64_t numbers[META_COLUMNS] = {0};
    if (!sql_numbers(sqlite, "SELECT * FROM meta", numbers, META_COLUMNS, problem)) {
        return false;
    }
    memcpy(meta, numbers, sizeof *meta);
    return numbers[CHECKSUM_COLUMN] == (format == STORE_FORMAT ? checksum_of_meta(numbers) : 0) ||
           problem_set(problem, "is damaged: the checksum of table meta is wrong");
}

/* Loading would miss damage to the index, the free pages or the schema. Saving would spread it. */
static bool check_structure(sqlite3 *sqlite, struct problem *problem)
{
    int64_t is_sound = 0;
    return sql_numbers(sqlite,
                       "SELECT integrity_check = 'ok' AND EXISTS"
                       " (SELECT * FROM sqlite_master WHERE sql = '" ROOMS_TABLE "')"
                       " FROM pragma_integrity_check",
                       &is_sound, 1, problem) &&
           (is_sound || problem_set(problem, "is damaged: it fails the integrity check"));
}

int schema_read(sqlite3 *sqlite, struct store_meta *meta, struct problem *problem)
{
    int64_t found[2] = {0};
    if (!sql_numbers(sqlite, "SELECT * FROM pragma_application_id, pragma_user_version", found, 2,
                     problem)) {
        return 0;
    }
    int format = (int)found[1];
    if (found[0] != APPLICATION_ID || format < 1) {
        problem_set(problem, "is damaged, or is another program's database");
    } else if (format > STORE_FORMAT) {
        problem_set(problem, "is from a newer version: it has format %d, and we read %d", format,
                    STORE_FORMAT);
    } else if (read_meta(sqlite, format, meta, problem)) {
        return format;
    }
    return 0;
}

int schema_open(sqlite3 *sqlite, struct store_meta *meta, struct problem *problem)
{
    int64_t is_used = 0;
    if (!sql_numbers(sqlite,
                     "SELECT application_id OR user_version OR EXISTS (SELECT * FROM sqlite_master)"
                     " FROM pragma_application_id, pragma_user_version",
                     &is_used, 1, problem)) {
        return 0;
    }
    if (!is_used) {
        return create(sqlite, meta) || sql_fail(sqlite, problem) ? STORE_FORMAT : 0;
    }
    int format = schema_read(sqlite, meta, problem);
    /* Taking the write lock for a moment shows another writer, or a file that we cannot write. */
    bool is_writable =
        format && (sql_run(sqlite, "BEGIN IMMEDIATE; ROLLBACK") || sql_fail(sqlite, problem));
    return is_writable && check_structure(sqlite, problem) ? format : 0;
}
