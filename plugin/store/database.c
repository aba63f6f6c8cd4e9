#include "store/database.h"

#include "base/buffer.h"
#include "base/checksum.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT 1
#define APPLICATION_ID 1380930387 /* "ROOS" */
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

#define SET_APPLICATION_ID "PRAGMA application_id = " TEXT(APPLICATION_ID) ";"
#define SET_FORMAT "PRAGMA user_version = " TEXT(FORMAT) ";"

static const char SCHEMA[] = SET_APPLICATION_ID SET_FORMAT
    "CREATE TABLE meta (store_id INTEGER, saved_generation INTEGER, solo_writer INTEGER,"
    " clock_ahead INTEGER, last_in_cluster INTEGER);"
    "INSERT INTO meta DEFAULT VALUES;"
    "CREATE TABLE rooms (topic TEXT PRIMARY KEY NOT NULL, saved BLOB NOT NULL,"
    " checksum INTEGER NOT NULL);";

enum statement {
    PUT_ROOM,
    DELETE_ROOM,
    PUT_META,
    STATEMENTS,
};

static const char *const STATEMENT_TEXTS[STATEMENTS] = {
    [PUT_ROOM] = "INSERT INTO rooms VALUES (?1, ?2, ?3)"
                 " ON CONFLICT (topic) DO UPDATE SET saved = ?2, checksum = ?3",
    [DELETE_ROOM] = "DELETE FROM rooms WHERE topic = ?1",
    [PUT_META] = "UPDATE meta SET store_id = ?1, saved_generation = ?2, solo_writer = ?3,"
                 " clock_ahead = ?4, last_in_cluster = ?5",
};

struct database {
    sqlite3 *sqlite;
    sqlite3_stmt *statements[STATEMENTS];
};

static bool fail(const struct database *database, struct problem *problem)
{
    int code = sqlite3_errcode(database->sqlite);
    const char *what = code == SQLITE_BUSY || code == SQLITE_LOCKED ? "is locked by another program"
                       : code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR
                           ? "is damaged"
                           : "cannot write";
    return problem_set(problem, "%s: %s", what, sqlite3_errmsg(database->sqlite));
}

static bool run(const struct database *database, const char *sql)
{
    return sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static bool finish(sqlite3_stmt *statement)
{
    sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK;
}

/* The first row's columns. */
static bool read_numbers(const struct database *database, const char *sql, int64_t *numbers,
                         int count, struct problem *problem)
{
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(database->sqlite, sql, -1, &statement, NULL);
    code = code == SQLITE_OK ? sqlite3_step(statement) : code;
    for (int i = 0; i < count && code == SQLITE_ROW; i++) {
        numbers[i] = sqlite3_column_int64(statement, i);
    }
    bool found = code == SQLITE_ROW ||
                 (code == SQLITE_DONE ? problem_set(problem, "is damaged: a row is missing")
                                      : fail(database, problem));
    sqlite3_finalize(statement);
    return found;
}

static bool prepare_statements(struct database *database)
{
    for (int i = 0; i < STATEMENTS; i++) {
        if (sqlite3_prepare_v2(database->sqlite, STATEMENT_TEXTS[i], -1, &database->statements[i],
                               NULL) != SQLITE_OK) {
            return false;
        }
    }
    return true;
}

static bool put_meta(const struct database *database, const struct store_meta *meta)
{
    const int64_t numbers[] = {(int64_t)meta->store_id, (int64_t)meta->saved_generation,
                               (int64_t)meta->writer, meta->clock_ahead, meta->last_in_cluster};
    for (int i = 0; i < 5; i++) {
        sqlite3_bind_int64(database->statements[PUT_META], i + 1, numbers[i]);
    }
    return finish(database->statements[PUT_META]);
}

static bool create(struct database *database, const struct store_meta *meta,
                   struct problem *problem)
{
    return (run(database, "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE") && run(database, SCHEMA) &&
            prepare_statements(database) && put_meta(database, meta) && run(database, "COMMIT")) ||
           fail(database, problem);
}

static bool read_meta(struct database *database, struct store_meta *meta, struct problem *problem)
{
    /* Taking the write lock for a moment shows another writer, or a file that we cannot write. */
    if (!run(database, "BEGIN IMMEDIATE; ROLLBACK") || !prepare_statements(database)) {
        return fail(database, problem);
    }
    int64_t numbers[5] = {0};
    if (!read_numbers(database, "SELECT * FROM meta", numbers, 5, problem)) {
        return false;
    }
    *meta = (struct store_meta){(uint64_t)numbers[0], (uint64_t)numbers[1], (uint64_t)numbers[2],
                                numbers[3], numbers[4]};
    return true;
}

int database_lock(const char *path, struct problem *problem)
{
    /* Creating it ourselves sets the mode, which SQLite's side files copy. This kind of lock still
     * lets a backup read. */
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct stat status;
    if (lock < 0) {
        problem_set(problem, "cannot write: %m (the broker runs as user %u)", geteuid());
        return -1;
    }
    if (flock(lock, LOCK_EX | LOCK_NB) != 0) {
        problem_set(problem, "is locked by another broker: %m");
    } else if (fstat(lock, &status) != 0 || !S_ISREG(status.st_mode)) {
        problem_set(problem, "cannot write: it is not a regular file");
    } else if (status.st_size == 1) {
        /* SQLite would take it for an empty one. */
        problem_set(problem, "is damaged: it is one byte long");
    } else {
        return lock;
    }
    close(lock);
    return -1;
}

static bool open_file(struct database *database, const char *path, struct store_meta *meta,
                      struct problem *problem)
{
    /* To SQLite, `:memory:` and `file:...` are no file names. */
    char name[PATH_MAX + 2];
    snprintf(name, sizeof name, "%s%s", path[0] == '/' ? "" : "./", path);
    if (sqlite3_open_v2(name, &database->sqlite, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK) {
        return fail(database, problem);
    }
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(database->sqlite, 500);

    int64_t found[3] = {0};
    if (!read_numbers(database,
                      "SELECT *, (SELECT count(*) FROM sqlite_schema)"
                      " FROM pragma_application_id, pragma_user_version",
                      found, 3, problem)) {
        return false;
    }

    if (!found[0] && !found[1] && !found[2]) {
        return create(database, meta, problem);
    }
    if (found[0] != APPLICATION_ID || found[1] < FORMAT) {
        return problem_set(problem, "is damaged, or is another program's database");
    }
    if (found[1] > FORMAT) {
        return problem_set(problem, "is from a newer version: it has format %lld, and we read %d",
                           (long long)found[1], FORMAT);
    }
    return read_meta(database, meta, problem);
}

struct database *database_open(const char *path, struct store_meta *meta, struct problem *problem)
{
    struct database *database = calloc(1, sizeof *database);
    if (!database) {
        problem_set(problem, "cannot be opened: out of memory");
    } else if (!open_file(database, path, meta, problem)) {
        database_close(database);
        database = NULL;
    }
    return database;
}

void database_close(struct database *database)
{
    if (!database) {
        return;
    }
    for (int i = 0; i < STATEMENTS; i++) {
        sqlite3_finalize(database->statements[i]);
    }
    sqlite3_close(database->sqlite);
    free(database);
}

static struct bytes column_bytes(sqlite3_stmt *statement, int column)
{
    const char *data = sqlite3_column_blob(statement, column);
    return (struct bytes){data ? data : "",
                          data ? (size_t)sqlite3_column_bytes(statement, column) : 0};
}

/* SQLite does not notice a flipped bit inside a value. */
static int64_t checksum_of_row(struct bytes topic, struct bytes saved)
{
    return (int64_t)checksum(saved, checksum(topic, 0));
}

bool database_load(struct database *database,
                   bool (*restore)(void *context, struct bytes topic, struct bytes saved),
                   void *context, struct problem *problem)
{
    int64_t counts[2] = {0};
    sqlite3_stmt *rows = NULL;
    if (!read_numbers(database,
                      "SELECT count(topic) FROM rooms INDEXED BY sqlite_autoindex_rooms_1", counts,
                      1, problem)) {
        return false;
    }
    int code = sqlite3_prepare_v2(database->sqlite, "SELECT * FROM rooms", -1, &rows, NULL);
    bool good = code == SQLITE_OK || fail(database, problem);
    for (; good && (code = sqlite3_step(rows)) == SQLITE_ROW; counts[1]++) {
        struct bytes topic = column_bytes(rows, 0);
        struct bytes saved = column_bytes(rows, 1);
        good = sqlite3_column_int64(rows, 2) == checksum_of_row(topic, saved)
                   ? restore(context, topic, saved)
                   : problem_set(problem, "is damaged: a room's checksum is wrong");
    }
    good = good && (code == SQLITE_DONE || fail(database, problem)) &&
           (counts[0] == counts[1] || problem_set(problem, "is damaged: rooms are missing"));
    sqlite3_finalize(rows);
    return good;
}

static bool put_rooms(const struct database *database, struct bytes rooms)
{
    for (struct reader in = reader_of(rooms); in.left;) {
        struct bytes topic = read_sized(&in);
        struct bytes saved = read_sized(&in);
        sqlite3_stmt *statement = database->statements[saved.size ? PUT_ROOM : DELETE_ROOM];
        sqlite3_bind_text(statement, 1, topic.data, (int)topic.size, SQLITE_STATIC);
        if (saved.size) {
            sqlite3_bind_blob64(statement, 2, saved.data, saved.size, SQLITE_STATIC);
            sqlite3_bind_int64(statement, 3, checksum_of_row(topic, saved));
        }
        if (!finish(statement)) {
            return false;
        }
    }
    return true;
}

bool database_save(struct database *database, struct bytes rooms, const struct store_meta *meta,
                   struct problem *problem)
{
    int has_moved = 0;
    sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (has_moved) {
        return problem_set(problem, "cannot write: the file was moved or deleted");
    }
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    /* Until `meta` moves on the journal has it all, so only that commit needs the disk. */
    bool saved =
        run(database, meta ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL") &&
        run(database, "PRAGMA journal_size_limit = 8388608; BEGIN IMMEDIATE") &&
        put_rooms(database, rooms) && (!meta || put_meta(database, meta)) &&
        run(database, "COMMIT");
    if (!saved) {
        fail(database, problem);
        run(database, "ROLLBACK");
    }
    return saved;
}
