#include "store/database.h"

#include "base/buffer.h"
#include "base/checksum.h"
#include "store/space.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum statement {
    UPDATE_ROOM,
    INSERT_ROOM,
    DELETE_ROOM,
    STATEMENTS,
};

/* Each takes a topic, and the first two the room and its checksum. See subtract_checksum. */
static const char *const STATEMENT_TEXTS[STATEMENTS] = {
    [UPDATE_ROOM] =
        "UPDATE rooms SET saved = ?2, checksum = subtract(checksum, ?3) WHERE topic = ?1",
    [INSERT_ROOM] = "INSERT INTO rooms VALUES (?1, ?2, ?3)",
    [DELETE_ROOM] = "DELETE FROM rooms WHERE topic = ?1",
};

struct database {
    int lock;
    sqlite3 *sqlite;
    sqlite3_stmt *statements[STATEMENTS];
    int found_format;
    struct store_meta meta;  /* as last committed */
    uint64_t rooms_checksum; /* within the open transaction */
};

/* The SQL function subtract(old, result). It takes a row's old checksum out of the sum as the row
 * is replaced, which saves looking the row up twice. */
static void subtract_checksum(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    struct database *database = sqlite3_user_data(context);
    database->rooms_checksum -= (uint64_t)sqlite3_value_int64(arguments[0]);
    sqlite3_result_int64(context, sqlite3_value_int64(arguments[1]));
}

static bool lock_file(struct database *database, const char *path, struct problem *problem)
{
    /* Creating it ourselves sets the mode, which SQLite's side files copy. This kind of lock still
     * lets a backup read. */
    database->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (database->lock < 0) {
        return problem_set(problem, "cannot write: %m (the broker runs as user %u)", geteuid());
    }
    if (flock(database->lock, LOCK_EX | LOCK_NB) != 0) {
        return problem_set(problem, "is locked by another broker: %m");
    }
    struct stat status;
    if (fstat(database->lock, &status) != 0 || !S_ISREG(status.st_mode)) {
        return problem_set(problem, "cannot write: it is not a regular file");
    }
    /* SQLite would take such a file for an empty one. */
    return status.st_size != 1 || problem_set(problem, "is damaged: it is one byte long");
}

static bool open_file(struct database *database, const char *path, struct store_meta *meta,
                      struct problem *problem)
{
    /* To SQLite, `:memory:` and `file:...` are no file names. */
    char name[PATH_MAX + 2];
    snprintf(name, sizeof name, "%s%s", path[0] == '/' ? "" : "./", path);
    if (sqlite3_open_v2(name, &database->sqlite, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK) {
        return sql_fail(database->sqlite, problem);
    }
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(database->sqlite, 500);
    database->found_format = schema_open(database->sqlite, meta, problem);
    if (!database->found_format) {
        return false;
    }
    database->meta = *meta;
    int code = sqlite3_create_function(database->sqlite, "subtract", 2, SQLITE_UTF8, database,
                                       subtract_checksum, NULL, NULL);
    for (int i = 0; code == SQLITE_OK && i < STATEMENTS; i++) {
        code = sqlite3_prepare_v2(database->sqlite, STATEMENT_TEXTS[i], -1,
                                  &database->statements[i], NULL);
    }
    return code == SQLITE_OK || sql_fail(database->sqlite, problem);
}

struct database *database_open(const char *path, struct store_meta *meta, struct problem *problem)
{
    struct database *database = calloc(1, sizeof *database);
    if (!database) {
        problem_set(problem, "cannot be opened: out of memory");
    } else if (!lock_file(database, path, problem) || !open_file(database, path, meta, problem)) {
        database_close(database);
        database = NULL;
    }
    return database;
}

static bool has_side_file(const char *path, const char *suffix)
{
    char name[PATH_MAX + 8];
    snprintf(name, sizeof name, "%s%s", path, suffix);
    return access(name, F_OK) == 0;
}

/* Even a read-only connection creates the WAL and its index, and writes to the index. Each of
 * these three ways avoids that. A running broker has both files. */
static bool open_read_only(struct database *database, const char *real_path)
{
    bool has_wal = has_side_file(real_path, "-wal");
    bool has_index = has_side_file(real_path, "-shm");
    struct buffer uri = {0};
    buffer_printf(&uri, "file:");
    for (const char *at = real_path; *at; at++) {
        buffer_printf(&uri, strchr("%?#", *at) ? "%%%02x" : "%c", *at);
    }
    buffer_printf(&uri, !has_wal    ? "?immutable=1"
                        : has_index ? "?readonly_shm=1"
                                    : "?vfs=unix-none");
    buffer_put_byte(&uri, '\0');
    bool is_open =
        !uri.failed && sqlite3_open_v2(uri.data, &database->sqlite,
                                       SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL) == SQLITE_OK;
    buffer_free(&uri);
    if (!is_open) {
        return false;
    }
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(database->sqlite, 5000);
    return sql_run(database->sqlite, "PRAGMA locking_mode = %s; BEGIN",
                   has_index ? "NORMAL" : "EXCLUSIVE");
}

struct database *database_open_snapshot(const char *path, struct store_meta *meta,
                                        struct problem *problem)
{
    char real_path[PATH_MAX];
    struct stat status;
    if (!realpath(path, real_path) || access(real_path, R_OK) != 0 ||
        stat(real_path, &status) != 0) {
        problem_set(problem, "cannot be read: %m");
        return NULL;
    }
    struct database *database = S_ISREG(status.st_mode) ? calloc(1, sizeof *database) : NULL;
    if (!database) {
        problem_set(problem, "cannot be read: %s",
                    S_ISREG(status.st_mode) ? "out of memory" : "it is not a regular file");
        return NULL;
    }
    database->lock = -1;
    if (open_read_only(database, real_path) || sql_fail(database->sqlite, problem)) {
        database->found_format = schema_read(database->sqlite, meta, problem);
    }
    if (!database->found_format) {
        database_close(database);
        return NULL;
    }
    database->meta = *meta;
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
    /* Last, because closing any descriptor of the file drops SQLite's locks on it. */
    if (database->lock >= 0) {
        close(database->lock);
    }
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

bool database_load(struct database *database,
                   bool (*restore)(void *context, struct bytes topic, struct bytes saved),
                   void *context, struct problem *problem)
{
    uint64_t total = 0;
    sqlite3_stmt *rows = NULL;
    int code = sqlite3_prepare_v2(database->sqlite, "SELECT * FROM rooms", -1, &rows, NULL);
    bool good = code == SQLITE_OK || sql_fail(database->sqlite, problem);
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
    good = good && (code == SQLITE_DONE || sql_fail(database->sqlite, problem)) &&
           (database->found_format < STORE_FORMAT || total == database->meta.rooms_checksum ||
            problem_set(problem, "is damaged: rooms are missing or out of date"));
    sqlite3_finalize(rows);
    database->meta.rooms_checksum = total;
    return good;
}

/* A copy made by VACUUM INTO is not in WAL mode. The WAL is kept small for the sake of small disks,
 * and secure deletion would fill it with the pages of deleted rooms. */
static bool use_wal(const struct database *database)
{
    return sql_run(database->sqlite,
                   "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 256;"
                   "PRAGMA journal_size_limit = 2097152; PRAGMA secure_delete = FAST");
}

void database_admit_readers(struct database *database)
{
    /* Reading opens the WAL. Each save tries again, and reports a failure. */
    if (use_wal(database)) {
        sql_run(database->sqlite, "SELECT * FROM meta");
    }
}

static bool run_for_room(const struct database *database, enum statement which, struct bytes topic,
                         struct bytes saved, uint64_t sum)
{
    sqlite3_stmt *statement = database->statements[which];
    sqlite3_bind_text(statement, 1, topic.data, (int)topic.size, SQLITE_STATIC);
    if (which != DELETE_ROOM) {
        sqlite3_bind_blob64(statement, 2, saved.data, saved.size, SQLITE_STATIC);
        sqlite3_bind_int64(statement, 3, (int64_t)sum);
    }
    sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK;
}

static bool put_room(struct database *database, struct bytes topic, struct bytes saved)
{
    /* A row is emptied before it is deleted, so that its checksum leaves the sum. */
    uint64_t sum = saved.size ? checksum_of_row(topic, saved) : 0;
    database->rooms_checksum += sum;
    if (!run_for_room(database, UPDATE_ROOM, topic, saved, sum)) {
        return false;
    }
    bool exists = sqlite3_changes(database->sqlite) > 0;
    bool should_exist = saved.size > 0;
    return exists == should_exist ||
           run_for_room(database, exists ? DELETE_ROOM : INSERT_ROOM, topic, saved, sum);
}

/* One transaction. */
static enum save_result commit(struct database *database, struct bytes rooms,
                               struct store_meta meta, struct problem *problem)
{
    sqlite3 *sqlite = database->sqlite;
    /* Until the generation moves on the journal has it all, so only that commit needs the disk. */
    bool moves_on = meta.saved_generation != database->meta.saved_generation;
    bool good =
        sql_run(sqlite, "PRAGMA synchronous = %s; BEGIN IMMEDIATE", moves_on ? "FULL" : "NORMAL");
    database->rooms_checksum = database->meta.rooms_checksum;
    for (struct reader in = reader_of(rooms); good && in.left;) {
        struct bytes topic = read_sized(&in);
        good = put_room(database, topic, read_sized(&in));
    }
    meta.rooms_checksum = database->rooms_checksum;
    good = good && schema_write_meta(sqlite, &meta);
    enum save_result result = SAVE_NO_SPACE;
    if (good && !space_allocate(sqlite)) {
        problem_set(problem, "cannot write: the file has no space to grow");
    } else if (good && sql_run(sqlite, "COMMIT")) {
        database->meta = meta;
        return SAVE_DONE;
    } else {
        result = sqlite3_errcode(sqlite) == SQLITE_FULL ? SAVE_NO_SPACE : SAVE_FAILED;
        sql_fail(sqlite, problem);
    }
    sql_run(sqlite, "ROLLBACK");
    return result;
}

/* The same, but on a full disk it gives back the space of the WAL, and tries again. */
static enum save_result commit_or_retry(struct database *database, struct bytes rooms,
                                        const struct store_meta *meta, struct problem *problem)
{
    enum save_result result = commit(database, rooms, *meta, problem);
    if (result == SAVE_NO_SPACE && sql_run(database->sqlite, "PRAGMA wal_checkpoint(TRUNCATE)")) {
        result = commit(database, rooms, *meta, problem);
    }
    return result;
}

enum save_result database_save(struct database *database, struct bytes rooms,
                               const struct store_meta *meta, off_t disk_free,
                               struct problem *problem)
{
    int has_moved = 0;
    sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (has_moved) {
        problem_set(problem, "cannot write: the file was moved or deleted");
        return SAVE_FAILED;
    }
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (!use_wal(database) || !space_limit_growth(database->sqlite, disk_free)) {
        sql_fail(database->sqlite, problem);
        return SAVE_FAILED;
    }
    enum save_result result = commit_or_retry(database, rooms, meta, problem);
    if (result != SAVE_NO_SPACE) {
        return result;
    }
    /* One by one, the rooms that fit are saved, and those that shrink make space for the rest. */
    struct store_meta unfinished = database->meta;
    unfinished.clock = meta->clock;
    bool has_all = true;
    for (struct reader in = reader_of(rooms); in.left;) {
        const char *start = in.at;
        read_sized(&in);
        read_sized(&in);
        has_all &= commit_or_retry(database, bytes_between(start, in.at), &unfinished, problem) ==
                   SAVE_DONE;
    }
    has_all = has_all && commit_or_retry(database, bytes_of(""), meta, problem) == SAVE_DONE;
    return has_all ? SAVE_DONE : SAVE_NO_SPACE;
}

void database_shrink(struct database *database, off_t disk_free)
{
    space_give_back(database->sqlite, disk_free);
    sqlite3_db_release_memory(database->sqlite);
}
