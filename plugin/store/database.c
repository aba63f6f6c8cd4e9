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

#define FORMAT 2
#define APPLICATION_ID 1380930387 /* "ROOS" */
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

#define SET_APPLICATION_ID "PRAGMA application_id = " TEXT(APPLICATION_ID) ";"
#define SET_FORMAT "PRAGMA user_version = " TEXT(FORMAT) ";"

#define ROOMS_TABLE                                                                                \
    "CREATE TABLE rooms (topic TEXT PRIMARY KEY NOT NULL, saved BLOB NOT NULL,"                    \
    " checksum INTEGER NOT NULL)"

/* Makes a new file's `meta`, and is all that takes format 1 to format 2. */
#define NEW_META_TABLE                                                                             \
    SET_FORMAT                                                                                     \
    "DROP TABLE IF EXISTS meta;"                                                                   \
    "CREATE TABLE meta (store_id INTEGER, saved_generation INTEGER, solo_writer INTEGER,"          \
    " clock_ahead INTEGER, last_in_cluster INTEGER, clock INTEGER, boot INTEGER,"                  \
    " uptime INTEGER, rooms_checksum INTEGER, checksum INTEGER);"

enum {
    ROOMS_CHECKSUM_COLUMN = 8,
    CHECKSUM_COLUMN,
    META_COLUMNS,
    /* What the file leaves free on its disk, so that rooms can still be deleted. */
    DISK_RESERVE = 512 << 10,
    MOST_SHRINKING = 16 << 20, /* per checkpoint, as the journal is not synced meanwhile */
};

enum statement {
    GET_CHECKSUM,
    PUT_ROOM,
    DELETE_ROOM,
    STATEMENTS,
};

static const char *const STATEMENT_TEXTS[STATEMENTS] = {
    [GET_CHECKSUM] = "SELECT checksum FROM rooms WHERE topic = ?1",
    [PUT_ROOM] = ("INSERT INTO rooms VALUES (?1, ?2, ?3)"
                  " ON CONFLICT (topic) DO UPDATE SET saved = ?2, checksum = ?3"),
    [DELETE_ROOM] = "DELETE FROM rooms WHERE topic = ?1",
};

struct database {
    sqlite3 *sqlite;
    sqlite3_stmt *statements[STATEMENTS];
    int64_t page_size;
    bool is_full;
    /* As last committed. */
    int64_t format;
    struct store_meta meta;
    uint64_t rooms_checksum; /* the sum of the rows' checksums */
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

/* The first row's columns; 0 for those that it lacks. */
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

static int64_t checksum_of_meta(const int64_t numbers[META_COLUMNS])
{
    uint64_t portable[CHECKSUM_COLUMN];
    for (int i = 0; i < CHECKSUM_COLUMN; i++) {
        portable[i] = htole64((uint64_t)numbers[i]);
    }
    return (int64_t)checksum((struct bytes){(const char *)portable, sizeof portable}, 0);
}

static bool put_meta(const struct database *database, const struct store_meta *meta,
                     uint64_t rooms_checksum)
{
    int64_t numbers[META_COLUMNS] = {(int64_t)meta->store_id,   (int64_t)meta->saved_generation,
                                     (int64_t)meta->writer,     meta->clock_ahead,
                                     meta->last_in_cluster,     meta->clock.time,
                                     (int64_t)meta->clock.boot, meta->clock.uptime,
                                     (int64_t)rooms_checksum};
    numbers[CHECKSUM_COLUMN] = checksum_of_meta(numbers);
    sqlite3_stmt *statement;
    if (!run(database, database->format == FORMAT ? "DELETE FROM meta" : NEW_META_TABLE) ||
        sqlite3_prepare_v2(database->sqlite, "INSERT INTO meta VALUES (?,?,?,?,?,?,?,?,?,?)", -1,
                           &statement, NULL) != SQLITE_OK) {
        return false;
    }
    for (int i = 0; i < META_COLUMNS; i++) {
        sqlite3_bind_int64(statement, i + 1, numbers[i]);
    }
    sqlite3_step(statement);
    return sqlite3_finalize(statement) == SQLITE_OK;
}

/* Not yet in WAL mode, so that the file itself names its store, whatever becomes of the WAL. */
static bool create(struct database *database, const struct store_meta *meta,
                   struct problem *problem)
{
    bool created =
        run(database,
            "PRAGMA auto_vacuum = INCREMENTAL; BEGIN IMMEDIATE;" SET_APPLICATION_ID ROOMS_TABLE) &&
        put_meta(database, meta, 0) && run(database, "COMMIT");
    database->format = FORMAT;
    return created || fail(database, problem);
}

static bool read_meta(struct database *database, struct store_meta *meta, struct problem *problem)
{
    /* Taking the write lock for a moment shows another writer, or a file that we cannot write. */
    if (!run(database, "BEGIN IMMEDIATE; ROLLBACK") || !prepare_statements(database)) {
        return fail(database, problem);
    }
    int64_t numbers[META_COLUMNS] = {0};
    if (!read_numbers(database, "SELECT * FROM meta", numbers, META_COLUMNS, problem)) {
        return false;
    }
    if (numbers[CHECKSUM_COLUMN] != (database->format == FORMAT ? checksum_of_meta(numbers) : 0)) {
        return problem_set(problem, "is damaged: the checksum of table meta is wrong");
    }
    *meta = database->meta = (struct store_meta){
        .store_id = (uint64_t)numbers[0],
        .saved_generation = (uint64_t)numbers[1],
        .writer = (uint64_t)numbers[2],
        .clock_ahead = numbers[3],
        .last_in_cluster = numbers[4],
        .clock = {.time = numbers[5], .boot = (uint64_t)numbers[6], .uptime = numbers[7]},
    };
    database->rooms_checksum = (uint64_t)numbers[ROOMS_CHECKSUM_COLUMN];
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
                      "SELECT *, (SELECT count(*) FROM sqlite_master)"
                      " FROM pragma_application_id, pragma_user_version",
                      found, 3, problem) ||
        !read_numbers(database, "PRAGMA page_size", &database->page_size, 1, problem)) {
        return false;
    }

    if (!found[0] && !found[1] && !found[2]) {
        return create(database, meta, problem) && read_meta(database, meta, problem);
    }
    if (found[0] != APPLICATION_ID || found[1] < 1) {
        return problem_set(problem, "is damaged, or is another program's database");
    }
    if (found[1] > FORMAT) {
        return problem_set(problem, "is from a newer version: it has format %lld, and we read %d",
                           (long long)found[1], FORMAT);
    }
    database->format = found[1];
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
static uint64_t checksum_of_row(struct bytes topic, struct bytes saved)
{
    return checksum(saved, checksum(topic, 0));
}

/* Loading would miss damage to the index, the free pages or the schema, and saving would spread it.
 */
static bool check_structure(const struct database *database, struct problem *problem)
{
    int64_t is_sound = 0;
    return read_numbers(database,
                        "SELECT integrity_check = 'ok' AND EXISTS"
                        " (SELECT * FROM sqlite_master WHERE sql = '" ROOMS_TABLE "')"
                        " FROM pragma_integrity_check",
                        &is_sound, 1, problem) &&
           (is_sound || problem_set(problem, "is damaged: it fails the integrity check"));
}

bool database_load(struct database *database,
                   bool (*restore)(void *context, struct bytes topic, struct bytes saved),
                   void *context, struct problem *problem)
{
    if (!check_structure(database, problem)) {
        return false;
    }
    uint64_t total = 0;
    sqlite3_stmt *rows = NULL;
    int code = sqlite3_prepare_v2(database->sqlite, "SELECT * FROM rooms", -1, &rows, NULL);
    bool good = code == SQLITE_OK || fail(database, problem);
    while (good && (code = sqlite3_step(rows)) == SQLITE_ROW) {
        /* A topic that has turned into a BLOB reads the same, but is never found again. */
        bool is_text = sqlite3_column_type(rows, 0) == SQLITE_TEXT;
        struct bytes topic = column_bytes(rows, 0);
        struct bytes saved = column_bytes(rows, 1);
        uint64_t sum = (uint64_t)sqlite3_column_int64(rows, 2);
        total += sum;
        good = is_text && sum == checksum_of_row(topic, saved)
                   ? restore(context, topic, saved)
                   : problem_set(problem, "is damaged: a room's checksum is wrong");
    }
    good = good && (code == SQLITE_DONE || fail(database, problem)) &&
           (database->format < FORMAT || total == database->rooms_checksum ||
            problem_set(problem, "is damaged: rooms are missing or out of date"));
    sqlite3_finalize(rows);
    database->rooms_checksum = total;
    return good;
}

/* A copy made by VACUUM INTO is not in WAL mode. The WAL is kept small for the sake of small disks,
 * and secure deletion would fill it with the pages of deleted rooms. */
static bool use_wal(const struct database *database)
{
    return run(database, "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 256;"
                         "PRAGMA journal_size_limit = 2097152; PRAGMA secure_delete = FAST");
}

void database_admit_readers(struct database *database)
{
    /* Reading opens the WAL. Each save tries again, and reports a failure. */
    if (use_wal(database)) {
        run(database, "SELECT * FROM meta");
    }
}

static bool put_room(const struct database *database, struct bytes topic, struct bytes saved,
                     uint64_t *rooms_checksum)
{
    sqlite3_stmt *old = database->statements[GET_CHECKSUM];
    sqlite3_bind_text(old, 1, topic.data, (int)topic.size, SQLITE_STATIC);
    if (sqlite3_step(old) == SQLITE_ROW) {
        *rooms_checksum -= (uint64_t)sqlite3_column_int64(old, 0);
    }
    if (sqlite3_reset(old) != SQLITE_OK) {
        return false;
    }
    sqlite3_stmt *statement = database->statements[saved.size ? PUT_ROOM : DELETE_ROOM];
    sqlite3_bind_text(statement, 1, topic.data, (int)topic.size, SQLITE_STATIC);
    if (saved.size) {
        uint64_t sum = checksum_of_row(topic, saved);
        *rooms_checksum += sum;
        sqlite3_bind_blob64(statement, 2, saved.data, saved.size, SQLITE_STATIC);
        sqlite3_bind_int64(statement, 3, (int64_t)sum);
    }
    return finish(statement);
}

/* -1 on failure. */
static int64_t read_number(const struct database *database, const char *sql)
{
    int64_t number = 0;
    struct problem ignored;
    return read_numbers(database, sql, &number, 1, &ignored) ? number : -1;
}

static bool run_pragma(const struct database *database, const char *name, int64_t number)
{
    char sql[64];
    snprintf(sql, sizeof sql, "PRAGMA %s = %d", name, (int)earlier(number, INT_MAX));
    return run(database, sql);
}

/* Takes the disk space for a transaction's new pages before it commits. A WAL that cannot be moved
 * into the file would block every later write, deletions included. */
static bool allocate_pages(const struct database *database)
{
    int chunk = (int)database->page_size;
    sqlite3_int64 size = read_number(database, "PRAGMA page_count") * chunk;
    sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk);
    return sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_SIZE_HINT, &size) ==
           SQLITE_OK;
}

/* One transaction. Returns SQLite's code. */
static int commit(struct database *database, struct bytes rooms, const struct store_meta *meta,
                  struct problem *problem)
{
    /* Until the generation moves on the journal has it all, so only that commit needs the disk. */
    bool moves_on = meta->saved_generation != database->meta.saved_generation;
    uint64_t rooms_checksum = database->rooms_checksum;
    bool good = run(database, moves_on ? "PRAGMA synchronous = FULL; BEGIN IMMEDIATE"
                                       : "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE");
    for (struct reader in = reader_of(rooms); good && in.left;) {
        struct bytes topic = read_sized(&in);
        good = put_room(database, topic, read_sized(&in), &rooms_checksum);
    }
    good = good && put_meta(database, meta, rooms_checksum);
    if (good && !allocate_pages(database)) {
        problem_set(problem, "cannot write: the file has no space to grow");
        run(database, "ROLLBACK");
        return SQLITE_FULL;
    }
    if (good && run(database, "COMMIT")) {
        database->format = FORMAT;
        database->meta = *meta;
        database->rooms_checksum = rooms_checksum;
        return SQLITE_OK;
    }
    int code = sqlite3_errcode(database->sqlite);
    fail(database, problem);
    run(database, "ROLLBACK");
    return code;
}

/* The same, but on a full disk it first gives back the space of the WAL, and tries again. */
static int commit_in_less_space(struct database *database, struct bytes rooms,
                                const struct store_meta *meta, struct problem *problem)
{
    int code = commit(database, rooms, meta, problem);
    if (code == SQLITE_FULL && run(database, "PRAGMA wal_checkpoint(TRUNCATE)")) {
        code = commit(database, rooms, meta, problem);
    }
    return code;
}

/* New pages go to both the WAL and the file, so they need their space twice. */
static bool limit_growth(const struct database *database, off_t disk_free)
{
    int64_t more = later(disk_free - DISK_RESERVE, 0) / 2 / database->page_size;
    return run_pragma(database, "max_page_count",
                      read_number(database, "PRAGMA page_count") + more);
}

void database_shrink(struct database *database, off_t disk_free)
{
    /* Moved pages pass through the WAL, so each step moves what fits in the space freed so far. */
    for (int64_t freed = 0, step; freed < MOST_SHRINKING; freed += step) {
        int64_t pages = read_number(database, "SELECT freelist_count FROM pragma_freelist_count, "
                                              "pragma_auto_vacuum WHERE auto_vacuum");
        step = earlier((disk_free + freed) / 2, MOST_SHRINKING);
        if (pages * database->page_size < DISK_RESERVE || step < database->page_size ||
            !run_pragma(database, "incremental_vacuum", step / database->page_size) ||
            !run(database, "PRAGMA wal_checkpoint(PASSIVE)")) {
            return;
        }
    }
}

bool database_save(struct database *database, struct bytes rooms, const struct store_meta *meta,
                   off_t disk_free, struct problem *problem)
{
    database->is_full = false;
    int has_moved = 0;
    sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (has_moved) {
        return problem_set(problem, "cannot write: the file was moved or deleted");
    }
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (!use_wal(database) || !limit_growth(database, disk_free)) {
        return fail(database, problem);
    }
    int code = commit_in_less_space(database, rooms, meta, problem);
    if (code != SQLITE_FULL) {
        return code == SQLITE_OK;
    }
    /* One by one, the rooms that fit are saved, and those that shrink make space for the rest. */
    struct store_meta unfinished = database->meta;
    unfinished.clock = meta->clock;
    bool has_all = true;
    for (struct reader in = reader_of(rooms); in.left;) {
        const char *start = in.at;
        read_sized(&in);
        read_sized(&in);
        has_all &= commit_in_less_space(database, bytes_between(start, in.at), &unfinished,
                                        problem) == SQLITE_OK;
    }
    database->is_full =
        !has_all || commit_in_less_space(database, bytes_of(""), meta, problem) != SQLITE_OK;
    return !database->is_full;
}

bool database_is_full(const struct database *database)
{
    return database->is_full;
}
